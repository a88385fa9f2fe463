"""From `activity`, `events`, `bits` and `message_interval` to each player's timing."""

from msgspec import UNSET, UnsetType

from ftql.config.events import check_event_rounds, compute_absences, parse_events
from ftql.config.quantizers import DEFAULT_BITS, check_bit_width
from ftql.config.settings import Settings, get_player_value
from ftql_agent.learners.base import Learner, ResolvedLearner
from ftql_protocol.config import DEFAULT_TIMING, TimingConfig
from ftql_protocol.errors import InputError
from ftql_protocol.quantizers.registry import PREDICTIVE_QUANTIZER
from ftql_protocol.quantizers.windows import compute_code_bits, get_max_window_length


class TimingResolver:
    """Validates the settings on who is active when, and builds each player's TimingConfig."""

    def __init__(self, settings: Settings, player_count: int) -> None:
        self._settings = settings
        self._player_count = player_count
        events = parse_events(settings.events or ())
        check_event_rounds(events, settings.rounds)
        self._absences = compute_absences(events, player_count)
        if settings.activity and not any(settings.activity):
            raise InputError("`activity` must be above 0 for some player", parameter="activity")

    def resolve(self, player: int, agent_bits: float | None) -> TimingConfig:
        """Return a player's timing. `agent_bits` is its agent's override of `bits`."""
        settings = self._settings
        player_count = self._player_count
        activity = get_player_value(settings.activity, player, player_count)
        bits = agent_bits or get_player_value(settings.bits, player, player_count) or DEFAULT_BITS
        message_interval = get_player_value(settings.message_interval, player, player_count) or 1
        return TimingConfig(
            activity=1.0 if activity is None else activity,
            absences=self._absences[player],
            bits_per_round=float(bits) if bits < 1 or message_interval > 1 else None,
            message_interval=message_interval,
        )


def omit_default_timing(timing: TimingConfig) -> TimingConfig | UnsetType:
    """Return the value for `PlayerConfig.timing`."""
    return UNSET if timing == DEFAULT_TIMING else timing


def compute_window_sizes(timing: TimingConfig, action_count: int, rounds: int) -> tuple[int, int]:
    """Return the bits of one code, and the `batch_size` that holds the longest window."""
    assert timing.bits_per_round is not None
    check_bit_width(timing.bits_per_round)
    code_bits = compute_code_bits(timing.bits_per_round, timing.message_interval, action_count)
    max_length = get_max_window_length(timing.bits_per_round, timing.message_interval, code_bits)
    return code_bits, min(max_length, rounds)


def check_window_settings(
    settings: Settings,
    timing: TimingConfig,
    quantizer_name: str | None,
    learner: Learner,
    resolved: ResolvedLearner,
) -> None:
    """Reject what cannot be combined with feedback that summarizes windows."""
    parameter = "message_interval" if timing.message_interval > 1 else "bits"
    cause = "`message_interval`" if timing.message_interval > 1 else "`bits` below 1"
    if resolved.feedback != "bandit":
        reason = f"so it cannot carry {resolved.feedback} feedback: use `feedback=bandit`"
    elif not learner.supports_windows(resolved.params):
        reason = (
            f"but {learner.name} with these settings needs each round's payoff: use the default"
            " learner without parameters, thompson, kl-ucb or fixed"
        )
    elif quantizer_name not in (None, PREDICTIVE_QUANTIZER):
        reason = f"in the {PREDICTIVE_QUANTIZER} code: remove `quantizer={quantizer_name}`"
    elif settings.step or settings.levels:
        reason = f"on levels that adapt: remove `{'step' if settings.step else 'levels'}`"
    elif settings.batch > 1:
        reason = "which replaces a batch: remove `batch`"
    else:
        return
    raise InputError(
        f"with {cause} a message summarizes a window of rounds, {reason}", parameter=parameter
    )
