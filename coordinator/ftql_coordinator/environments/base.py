"""The interface between the feedback pipeline and a source of payoffs."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from ftql_compiler.program import Step
from ftql_compiler.state import BlockIntArray, IntArray, Rows
from ftql_coordinator.environments.noise import Noise
from ftql_coordinator.storage.reward_log import RewardLog
from ftql_games.game import Game
from ftql_games.timeline import GameTimeline
from ftql_protocol.config import PlayerConfig
from ftql_protocol.errors import InputError

Matching = Literal["random", "aggregate", "single"]
INACTIVE = -1.0  # the action of a player that is not active in a round


@dataclass(frozen=True)
class EnvironmentConfig:
    """The settings that the coordinator knows and the agents do not.

    Player p is member `p % population` of the game's role `p // population`.

    Attributes:
        game: The game as it was loaded, before any event.
        timeline: The game that is in force in each round.
        noises: One for all players, one per role or one per player.
        priors: [role][action of the other roles], the initial weights of empirical beliefs.
        measures: Whether to collect regrets and joint play.
        trace: Whether to record the first replica's actions.
        has_default_range: Whether the quantizers' range is derived from the game's bounds.
        reward_log: Where the rewards of a user's environment are stored, if anywhere.
        custom_quantizers: The users' classes that a player's config may name.
    """

    game: Game
    timeline: GameTimeline
    noises: tuple[Noise, ...]
    population: int = 1
    matching: Matching = "random"
    priors: tuple[tuple[float, ...], ...] = ()
    measures: bool = False
    trace: bool = False
    has_default_range: bool = True
    reward_log: RewardLog | None = None
    custom_quantizers: Mapping[str, type] = field(default_factory=dict)

    @property
    def action_counts(self) -> list[int]:
        """The number of actions of each player."""
        return [count for count in self.game.actions for _ in range(self.population)]

    @property
    def noise_bound(self) -> float | None:
        """The largest `Noise.bound` of any player, or None if some noise has no bound."""
        bounds = [noise.bound for noise in self.noises if noise.bound is not None]
        return max(bounds) if len(bounds) == len(self.noises) else None

    def get_noise(self, player: int) -> Noise:
        """Return the noise on the payoffs of `player`."""
        player_count = self.game.player_count * self.population
        return self.noises[player * len(self.noises) // player_count]


@dataclass(frozen=True)
class EnvironmentInputs:
    """The rows that an environment reads in each frame.

    Attributes:
        actions: Row `player * batch_size + round_offset` holds that player's action.
        strategies: Every player's reported strategy, concatenated; empty if none is reported.
        active_players: The list of that name of a `Calendar`, if a player can be inactive. Its
            action is then INACTIVE, its payoffs are ignored, and `batch_size` is 1.
    """

    actions: Rows
    strategies: Rows
    batch_size: int
    seed: int
    active_players: BlockIntArray | None = None


@dataclass(frozen=True)
class PayoffBuffer:
    """The rows that an environment writes in each frame, without noise.

    A player's values start at row `round_offset * round_stride + player_offsets[player]`.
    A `round_stride` of 0 means that the values are the same in every round of the frame.
    """

    rows: Rows
    round_stride: int
    player_offsets: IntArray


class Environment(ABC):
    """Turns the players' actions into payoffs.

    The pipeline first requests the buffers that it needs, and then calls `build_steps`. It runs
    those steps once a frame, in round order for each block of replicas, so an environment that
    keeps state advances once a round. Only realized payoffs are mandatory.
    """

    #: Whether the steps run without calling Python, which permits threads and loop fusion.
    is_compiled: bool = False

    @abstractmethod
    def request_realized_payoffs(self) -> PayoffBuffer:
        """Return the buffer with one payoff per player: that of the action played."""

    def request_counterfactual_payoffs(self) -> PayoffBuffer:
        """Return the buffer with each action's payoff against the play that its player faced."""
        raise InputError(
            "this environment has no payoffs for unplayed actions; use `feedback=bandit`,"
            " without `measures`",
            parameter="feedback",
        )

    def request_expected_payoffs(self, config: PlayerConfig) -> PayoffBuffer:
        """Return the buffer with each action's expected payoff under the beliefs of `config`."""
        raise InputError(
            "this environment has no expected payoffs; use `feedback=bandit`", parameter="feedback"
        )

    def request_feedback_payoffs(self, config: PlayerConfig) -> PayoffBuffer:
        """Return the buffer with the payoffs that the player of `config` is sent."""
        if config.feedback == "bandit":
            return self.request_realized_payoffs()
        if config.feedback == "vector":
            return self.request_counterfactual_payoffs()
        return self.request_expected_payoffs(config)

    @abstractmethod
    def build_steps(self) -> list[Step]:
        """Return the steps that fill every requested buffer."""
