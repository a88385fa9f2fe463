"""Every setting of an experiment, declared once for the API, the CLI, config files and the docs.

To add a setting, add a field to `Settings` and a key to `ftql.config.keywords.SettingsKeywords`,
then regenerate docs/options.md with `python -m ftql.config.reference > docs/options.md`.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self, get_args

from msgspec import Meta, structs

from ftql.config.metadata import SettingGroup, SettingMetadata
from ftql.config.values import check_encodable, convert_table, convert_value, to_builtins
from ftql_agent.learners.registry import DEFAULT_LEARNER, LEARNERS
from ftql_protocol.config import (
    MAX_BATCH_SIZE,
    MAX_CODE_BITS,
    MAX_MESSAGE_INTERVAL,
    MAX_REPLICAS,
    MAX_ROUNDS,
    MIN_BITS_PER_ROUND,
    BitsPerRound,
    Exploration,
    Feedback,
    Milliseconds,
    Name,
    Probability,
    QuantizerName,
    Rate,
    Regularizer,
    Seed,
    StrictStruct,
    normalize_bits,
)
from ftql_protocol.errors import InputError
from ftql_protocol.quantizers.registry import QUANTIZERS
lazy from ftql_games.parameters import format_suggestion

DEFAULT_ADDRESS = "tcp://127.0.0.1:5555"
REAL_TIME_SETTINGS = ("deadline", "period")  # only a run over sockets accepts them
DEFAULT_TIMEOUT = 120.0

type RawSettings = Mapping[str, Any]  # setting name to command-line text or a typed value
InitPatternName = Literal["random", "grid"]

_NON_EMPTY = Meta(min_length=1, max_length=65_536)
_Payoff = Annotated[float, Meta(ge=-1e100, le=1e100)]
_PriorWeight = Annotated[float, Meta(ge=0, le=1e15)]


class Settings(StrictStruct, frozen=True, kw_only=True, omit_defaults=True):
    """The user's settings, each valid by itself. None means that the default depends on others."""

    game: Annotated[
        str,
        Meta(min_length=1),
        SettingMetadata(
            SettingGroup.GAME,
            "GAME",
            "A name from the catalogue, a game file, or module:name.",
            may_change_on_resume=True,  # the game's fingerprint is compared instead
        ),
    ] = "battle-of-the-sexes"
    game_params: Annotated[
        dict[str, Any],
        SettingMetadata(
            SettingGroup.GAME,
            "KEY=VALUE",
            "A parameter of the game.",
            flag="game-param",
            short_flag="-g",
            is_table=True,
            may_change_on_resume=True,
        ),
    ] = {}
    noise: Annotated[
        tuple[str, ...],
        _NON_EMPTY,
        SettingMetadata(
            SettingGroup.GAME,
            "KIND[:SIZE]",
            "uniform:0.1 (half-width), gaussian:0.1 (standard deviation), student-t:0.1,3 (scale"
            " and degrees of freedom), or bernoulli (0 or 1, with the payoff as its mean).",
            expected=(
                "like uniform:0.1, gaussian:0.1, student-t:0.1,3 (with 1 to 1e6 degrees of"
                " freedom), bernoulli or none"
            ),
            is_per_player=True,
            separator_pattern=r",(?=\s*[A-Za-z])",
        ),
    ] = ("none",)
    activity: Annotated[
        Annotated[tuple[Probability, ...], _NON_EMPTY] | None,
        SettingMetadata(
            SettingGroup.GAME,
            "P[,P...]",
            "The probability that a player is active in a round. The default is 1.",
            is_per_player=True,
        ),
    ] = None
    events: Annotated[
        Annotated[tuple[str, ...], Meta(max_length=65_536)] | None,
        SettingMetadata(
            SettingGroup.GAME,
            "ROUND:KEY=VALUE",
            "From that round on, a game parameter has a new value (5000:capacities=0.1,0.9), or"
            " players leave or join (5000:leave=3, 8000:join=3-7). May be repeated.",
            flag="event",
            expected='a list of texts like "5000:leave=3"',
            separator_pattern=r",(?=\s*[0-9_]+\s*:)",
            is_repeatable=True,
        ),
    ] = None
    population: Annotated[
        int,
        Meta(ge=1, le=10_000),
        SettingMetadata(SettingGroup.GAME, "N", "The number of agents in each role."),
    ] = 1
    matching: Annotated[
        Literal["random", "aggregate", "single"] | None,
        SettingMetadata(
            SettingGroup.GAME,
            "MODEL",
            "What a population observes: random (its own match; the default), aggregate or single.",
        ),
    ] = None

    bits: Annotated[
        Annotated[tuple[BitsPerRound, ...], _NON_EMPTY] | None,
        SettingMetadata(
            SettingGroup.QUANTIZER,
            "B[,B...]",
            f"Bits per payoff, 1 to {MAX_CODE_BITS}. Below 1, a budget per active round over the"
            " run. The default is 1, or 8 with `preset=paper`.",
            # The type also accepts FLOAT_BITS, which exported configs give for lossless feedback.
            expected=(
                f"an integer from 1 to {MAX_CODE_BITS}, a fraction from {MIN_BITS_PER_ROUND} to 1,"
                " or several separated by commas"
            ),
            is_per_player=True,
            is_agent_setting=True,
        ),
    ] = None
    message_interval: Annotated[
        Annotated[tuple[Annotated[int, Meta(ge=1, le=MAX_MESSAGE_INTERVAL)], ...], _NON_EMPTY]
        | None,
        SettingMetadata(
            SettingGroup.QUANTIZER,
            "K[,K...]",
            "At most one feedback message in any K of a player's active rounds.",
            is_per_player=True,
        ),
    ] = None
    quantizer: Annotated[
        Annotated[tuple[QuantizerName, ...], _NON_EMPTY] | None,
        SettingMetadata(
            SettingGroup.QUANTIZER,
            "NAME",
            "One of {choices}, or module:Class. The learner selects the default; none sends"
            " 64-bit floats.",
            expected=f"one of {', '.join(QUANTIZERS)}, or module:Class",
            choices=tuple(QUANTIZERS),
            is_per_player=True,
            is_agent_setting=True,
        ),
    ] = None
    step: Annotated[
        Annotated[float, Meta(ge=1e-100, le=1e100)] | None,
        SettingMetadata(SettingGroup.QUANTIZER, "L", "Instead of `bits`: round to multiples of L."),
    ] = None
    levels: Annotated[
        Annotated[tuple[_Payoff, ...], Meta(min_length=2, max_length=65_536)] | None,
        SettingMetadata(
            SettingGroup.QUANTIZER, "X,Y,...", "Instead of `bits`: round to the nearest of these."
        ),
    ] = None
    range: Annotated[
        Annotated[tuple[tuple[_Payoff, ...], ...], _NON_EMPTY] | None,
        SettingMetadata(
            SettingGroup.QUANTIZER,
            "LO,HI",
            "The quantizer's range. The default covers what the game and the noise can produce.",
            is_per_player=True,
        ),
    ] = None

    learner: Annotated[
        tuple[Name, ...],
        _NON_EMPTY,
        SettingMetadata(
            SettingGroup.LEARNING,
            "NAME",
            "One of {choices}, or module:Class.",
            choices=tuple(LEARNERS),
            is_per_player=True,
            is_agent_setting=True,
        ),
    ] = (DEFAULT_LEARNER,)
    learner_params: Annotated[
        dict[str, Any],
        SettingMetadata(
            SettingGroup.LEARNING,
            "KEY=VALUE",
            "A parameter of the learners that accept it; 1:KEY=VALUE applies to player 1 only.",
            flag="learner-param",
            short_flag="-l",
            is_table=True,
            is_agent_setting=True,
        ),
    ] = {}
    preset: Annotated[
        Literal["paper"] | None,
        SettingMetadata(
            SettingGroup.LEARNING,
            "paper",
            "Use the paper's Algorithm 1. Other settings override it.",
            is_agent_setting=True,
        ),
    ] = None
    feedback: Annotated[
        Annotated[tuple[Feedback, ...], _NON_EMPTY] | None,
        SettingMetadata(
            SettingGroup.LEARNING,
            "KIND",
            "bandit, vector or mixed. The default is what the learner requires.",
            is_per_player=True,
            is_agent_setting=True,
        ),
    ] = None
    regularizer: Annotated[
        Annotated[tuple[Regularizer, ...], _NON_EMPTY] | None,
        SettingMetadata(
            SettingGroup.LEARNING,
            "NAME",
            "entropy (the default), euclidean or tsallis.",
            is_per_player=True,
            is_agent_setting=True,
            is_learner_parameter=True,
        ),
    ] = None
    rate: Annotated[
        Rate | None,
        SettingMetadata(
            SettingGroup.LEARNING,
            "C,P",
            "The step size C/n^P in round n.",
            is_agent_setting=True,
            is_learner_parameter=True,
        ),
    ] = None
    explore: Annotated[
        Exploration | None,
        SettingMetadata(
            SettingGroup.LEARNING,
            "C,Q",
            "The exploration probability C/n^Q in round n.",
            is_agent_setting=True,
            is_learner_parameter=True,
        ),
    ] = None
    init: Annotated[
        Annotated[tuple[tuple[Probability, ...], ...], _NON_EMPTY] | InitPatternName | None,
        SettingMetadata(
            SettingGroup.LEARNING,
            "ROWS",
            'Initial strategies, as "0.8,0.2;0.2,0.8"; or random or grid, which vary by replica.',
            keywords=get_args(InitPatternName),
            expected='rows of probabilities, as "0.8,0.2;0.2,0.8", or random or grid',
            is_per_player=True,
        ),
    ] = None
    prior: Annotated[
        Annotated[tuple[tuple[_PriorWeight, ...], ...], _NON_EMPTY] | None,
        SettingMetadata(
            SettingGroup.LEARNING,
            "ROWS",
            "Fictitious play's initial weights on the opponents' play, a row per role, as"
            ' "1.5,2;2,1.5".',
        ),
    ] = None

    rounds: Annotated[
        int,
        Meta(ge=1, le=MAX_ROUNDS),
        SettingMetadata(SettingGroup.RUN, "N", "The number of rounds.", may_change_on_resume=True),
    ] = 10_000
    replicas: Annotated[
        int,
        Meta(ge=1, le=MAX_REPLICAS),
        SettingMetadata(SettingGroup.RUN, "R", "Independent repetitions, played concurrently."),
    ] = 1
    seed: Annotated[Seed, SettingMetadata(SettingGroup.RUN, "N", "The seed of all randomness.")] = 0
    batch: Annotated[
        int,
        Meta(ge=1, le=MAX_BATCH_SIZE),
        SettingMetadata(
            SettingGroup.RUN,
            "K",
            "Rounds per frame: agents sample K actions, then learn from K payoffs.",
        ),
    ] = 1

    loss: Annotated[
        tuple[Probability, ...],
        _NON_EMPTY,
        SettingMetadata(
            SettingGroup.LINK, "P[,P...]", "The fraction of payoffs lost.", is_per_player=True
        ),
    ] = (0.0,)
    burst: Annotated[
        Annotated[float, Meta(ge=1, le=1e9)] | None,
        SettingMetadata(
            SettingGroup.LINK,
            "N",
            "The mean length of a burst of losses. By default losses are independent.",
        ),
    ] = None
    flip: Annotated[
        Probability, SettingMetadata(SettingGroup.LINK, "P", "The fraction of bits flipped.")
    ] = 0.0
    deadline: Annotated[
        Milliseconds | None,
        SettingMetadata(
            SettingGroup.LINK,
            "MS",
            "The timeout of a round, after which it is played without the late agents.",
            may_change_on_resume=True,
        ),
    ] = None
    period: Annotated[
        Milliseconds | None,
        SettingMetadata(
            SettingGroup.LINK,
            "MS",
            "The minimum duration of a round over sockets. Agents send no pings during it.",
            may_change_on_resume=True,
        ),
    ] = None

    measures: Annotated[
        bool,
        SettingMetadata(
            SettingGroup.OUTPUT,
            "",
            "Also measure regret, joint play and the distance from correlated equilibrium.",
            may_change_on_resume=True,
        ),
    ] = False
    trace: Annotated[
        bool,
        SettingMetadata(
            SettingGroup.OUTPUT,
            "",
            "Also record the first replica's actions.",
            may_change_on_resume=True,
        ),
    ] = False

    def __post_init__(self) -> None:
        if self.bits:
            structs.force_setattr(self, "bits", tuple(map(normalize_bits, self.bits)))

    @classmethod
    def from_mapping(cls, raw_settings: RawSettings) -> Self:
        """Parse command-line text or typed values. None selects the default."""
        values: dict[str, Any] = {}
        for name, value in raw_settings.items():
            if name not in SETTINGS:
                raise InputError(f"there is no setting {name!r}{format_suggestion(name, SETTINGS)}")
            if value is not None:
                values[name] = SETTINGS[name].convert(value)
        return cls(**values)

    def to_dict(self) -> dict[str, Any]:
        """Return the settings that differ from their defaults, as JSON-compatible values."""
        return to_builtins(self)


@dataclass(frozen=True)
class SettingDeclaration:
    """One field of `Settings`. The `default` of a table is `msgspec.NODEFAULT`."""

    name: str
    annotation: Any
    default: object
    metadata: SettingMetadata

    @property
    def long_flag(self) -> str:
        """Its command-line option, such as "--message-interval"."""
        return f"--{self.metadata.flag or self.name.replace('_', '-')}"

    def convert(self, value: object) -> Any:
        """Parse text or a typed value, or raise InputError."""
        check_encodable(self.name, value)
        if isinstance(value, str) and value.strip().lower() in self.metadata.keywords:
            return value.strip().lower()
        if self.metadata.is_table:
            return convert_table(self.name, value)
        if pattern := self.metadata.separator_pattern:
            items = value if isinstance(value, list | tuple) else [value]
            if all(isinstance(item, str) for item in items):
                value = [part for item in items for part in re.split(pattern, str(item))]
        return convert_value(self.name, self.annotation, value, self.metadata.expected)


SETTINGS = {
    field.name: SettingDeclaration(
        field.name, field.type, field.default, field.type.__metadata__[-1]
    )
    for field in structs.fields(Settings)
}
AGENT_SETTINGS = tuple(name for name in SETTINGS if SETTINGS[name].metadata.is_agent_setting)
TABLE_SETTINGS = tuple(name for name in SETTINGS if SETTINGS[name].metadata.is_table)
LEARNER_SHORTCUTS = tuple(name for name in SETTINGS if SETTINGS[name].metadata.is_learner_parameter)


def get_player_value[Value](
    values: Sequence[Value] | None, player: int, player_count: int
) -> Value | None:
    """Select a player's entry from one value for all, one per role or one per player."""
    return values[player * len(values) // player_count] if values else None
