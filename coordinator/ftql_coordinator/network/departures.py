"""The players that leave a run for good. Their agents report and exit before it ends."""

from collections.abc import Sequence

import msgspec

from ftql_coordinator.network.player_slot import PlayerSlot
from ftql_coordinator.network.states import SlotState
from ftql_coordinator.storage.journal import Journal, RecordKind
from ftql_protocol.config import PlayerConfig
from ftql_protocol.messages import FinalReport


class _StoredReports(msgspec.Struct):
    round_count: int  # the run's length, on which the snapshot rounds depend
    reports: dict[int, FinalReport]


class Departures:
    """Keeps the reports of the players that have left in the journal, and restores them."""

    def __init__(
        self, configs: Sequence[PlayerConfig], slots: Sequence[PlayerSlot], journal: Journal | None
    ) -> None:
        self._slots = slots
        self._journal = journal
        self._round_count = round_count = configs[0].round_count
        self._departure_rounds = {
            config.player: config.departure_round
            for config in configs
            if config.departure_round < round_count
        }
        stored = (
            journal.read_metadata(RecordKind.EARLY_REPORTS, _StoredReports) if journal else None
        )
        self._reports: dict[int, FinalReport] = {}
        if stored:
            for player in stored.reports.keys() & self._departure_rounds.keys():
                report = stored.reports[player]
                if stored.round_count != round_count:
                    report = FinalReport(strategy=report.strategy)
                slots[player].final_report = self._reports[player] = report

    def __contains__(self, player: int) -> bool:
        """Return whether `player` is absent at the end of the run."""
        return player in self._departure_rounds

    def store_reports(self, completed_rounds: int) -> list[PlayerSlot]:
        """Store the reports of the players that have left, and return their connected slots."""
        slots = [
            self._slots[player]
            for player, departure_round in self._departure_rounds.items()
            if departure_round <= completed_rounds
            and self._slots[player].state is SlotState.REPORTED
        ]
        reports = {slot.player: slot.final_report for slot in slots if slot.final_report}
        if self._journal and not reports.items() <= self._reports.items():
            self._reports |= reports
            body = msgspec.msgpack.encode(_StoredReports(self._round_count, self._reports))
            self._journal.write_metadata(RecordKind.EARLY_REPORTS, body)
        return slots
