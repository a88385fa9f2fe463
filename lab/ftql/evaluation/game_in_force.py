"""The game in force in a round, with the players that are present, to which measures refer."""

from collections.abc import Sequence

import numpy as np

from ftql.config.experiment import Experiment
from ftql.evaluation.equilibrium import MAX_ESTIMATE_SAMPLE_COUNT, EquilibriumEvaluator
from ftql.evaluation.result import FloatArray
from ftql_games.wireless.activity import ActivityGame
from ftql_games.wireless.channels import ChannelGame
from ftql_protocol.config import PlayerConfig

NO_GAME_REASON = "the players that are inactive or absent at the end leave no game to judge"


class _ActivityEvaluator(EquilibriumEvaluator):
    """Accepts every player's values, and ignores those of the players that are not in its game."""

    def __init__(self, game: ActivityGame) -> None:
        super().__init__(game)
        self.players = game.devices.tolist()

    def stack_by_role(self, by_player: Sequence[FloatArray]) -> FloatArray:
        return super().stack_by_role([by_player[player] for player in self.players])

    def average_by_role(self, values: FloatArray) -> FloatArray:
        return super().average_by_role(values[self.players])


def build_evaluator(
    experiment: Experiment, completed_rounds: int, sample_count: int = MAX_ESTIMATE_SAMPLE_COUNT
) -> EquilibriumEvaluator | None:
    """Return the evaluator of the game in the last of `completed_rounds`, if that game is known.

    In a payoff table an inactive player's last action stands, so activity alone changes no game.
    """
    timeline = experiment.environment_config.timeline
    game = timeline.get_game(int(np.searchsorted(timeline.start_rounds, completed_rounds)) - 1)
    activities = np.array(
        [
            0.0 if is_absent(config, completed_rounds) else config.activity
            for config in experiment.player_configs
        ]
    )
    is_unaffected = activities == 1 if game.accepts_inactive_players else activities > 0
    if is_unaffected.all():
        return EquilibriumEvaluator(game, experiment.settings.population, sample_count)
    if isinstance(game, ChannelGame) and activities.any():
        return _ActivityEvaluator(ActivityGame(game, activities))
    return None


def is_absent(config: PlayerConfig, completed_rounds: int) -> bool:
    """Return whether the player is absent in the last of `completed_rounds`."""
    return any(start < completed_rounds <= end for start, end in config.absences)
