"""The summary's rows on when players act, and on the feedback that they are sent."""

from collections.abc import Iterator

from ftql.evaluation.result import RunData
from ftql.reports.text.conditions import get_distinct_values
from ftql.reports.text.formatting import format_count, format_truncated_list
from ftql_protocol.config import FLOAT_BITS

_MAX_LISTED_VALUES = 8


def iter_activity_rows(run: RunData) -> Iterator[tuple[str, str]]:
    """Yield the rows on activity and events, if the run has any."""
    if run.active_rounds is not None and (run.active_rounds < run.config["rounds"]).any():
        mean_rounds = run.active_rounds.mean()
        share = 100 * mean_rounds / run.config["rounds"]
        yield "Activity", f"a player acted in {mean_rounds:,.0f} rounds on average ({share:.3g}%)"
    if events := run.config.get("events"):
        yield "Events", format_truncated_list(events, _MAX_LISTED_VALUES)


def iter_feedback_rows(run: RunData) -> Iterator[tuple[str, str]]:
    """Yield the rows that compare the feedback with acknowledgements and with floats."""
    wire = run.wire
    if intervals := run.config.get("message_interval"):
        listed_intervals = format_truncated_list(get_distinct_values(intervals), _MAX_LISTED_VALUES)
        yield "Interval", f"at most one message in {listed_intervals} active rounds"
    float_bits = FLOAT_BITS * wire.payoffs_sent
    text = (
        f"{format_count(wire.payload_bits_down, 'bit')},"
        f" {wire.payload_bits_down / max(float_bits, 1):.1%}"
        f" of the {float_bits:,} that {FLOAT_BITS}-bit floats take"
    )
    yield "Feedback", text
    if rates := wire.per_active_round:
        yield (
            "Per device",
            f"per active round: messages {rates.messages:.3g}, payload bits"
            f" {_format_rate(rates.payload_bits)}, stream bytes {_format_rate(rates.stream_bytes)},"
            f" IP bytes about {_format_rate(rates.ip_bytes)}",
        )
        yield (
            "Against ACKs",
            f"{_format_rate(100 * rates.payload_bits)}% of the bits and {100 * rates.messages:.3g}%"
            " of the messages of one acknowledgement a transmission",
        )


def _format_rate(rate: float) -> str:
    """Format `rate` with at least three significant digits, and no exponent if it is large."""
    return f"{rate:,.0f}" if rate >= 100 else f"{rate:.3g}"
