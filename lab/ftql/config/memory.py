"""An upper estimate of a run's memory, and the limit on it. docs/limits.md states both."""

from ftql.config.classes import is_import_path
from ftql.config.events import parse_events
from ftql.config.learners import LearnerSet
from ftql.config.settings import Settings
from ftql_compiler.state import Layout
from ftql_coordinator.metrics.checkpoint_plan import (
    MAX_RECORDED_VALUES,
    TOTALS_PER_CHECKPOINT,
    plan_checkpoints,
)
from ftql_games.game import Game
from ftql_games.timeline import GameTimeline
from ftql_games.wireless.fading import FadingPowerControlGame
from ftql_protocol.errors import InputError

# Of 8 GB, the rest is for the interpreter and the game.
MAX_RUN_BYTES = 5 * 10**9

# Each cost covers play, evaluation and saving. tests/integration/test_memory.py checks them.
_BYTES_PER_PLAYER = 50_000  # Python objects and compiled steps
_BYTES_PER_ACTION = 600  # names and snapshots
_BYTES_PER_PLAYER_LEVEL = 50  # the level tables of the encoder and the decoder
_BYTES_PER_TRACED_ACTION = 120
_BYTES_PER_REPLICA_PLAYER = 800  # the scalar fields of all kernel states
_BYTES_PER_REPLICA_ACTION = 250  # scores, strategies and frequencies, and their JSON
_BYTES_PER_REPLICA_CODE = 100  # a row in each frame buffer
_BYTES_PER_REPLICA_ACTION_PAIR = 40  # swap regrets
_BYTES_PER_RECORDED_VALUE = 40  # a checkpoint's value, its copy and the curves' temporaries
_BYTES_PER_SLEEPING_REPLICA_PLAYER = 3000  # with `activity`, replicas share no block
_BYTES_PER_GAME_VALUE = 24  # a float for each of three kinds of query
_BYTES_PER_PYTHON_INSTANCE = 2500  # a small instance with a random generator, and its adapter


def estimate_run_bytes(
    settings: Settings, game: Game, learners: LearnerSet, payoffs_per_frame: int
) -> int:
    """Estimate the peak memory. `payoffs_per_frame` is summed over all players."""
    player_count = game.player_count * settings.population
    action_count = sum(game.actions) * settings.population

    shared_bytes = player_count * _BYTES_PER_PLAYER + action_count * _BYTES_PER_ACTION
    shared_bytes += player_count * len(settings.levels or ()) * _BYTES_PER_PLAYER_LEVEL
    if settings.trace:
        shared_bytes += player_count * settings.rounds * _BYTES_PER_TRACED_ACTION

    replica_bytes = (
        player_count * _BYTES_PER_REPLICA_PLAYER
        + action_count * _BYTES_PER_REPLICA_ACTION
        + payoffs_per_frame * _BYTES_PER_REPLICA_CODE
    )
    replica_bytes += _estimate_game_bytes(settings, game)
    if settings.activity:
        replica_bytes += player_count * _BYTES_PER_SLEEPING_REPLICA_PLAYER
    if settings.measures:
        action_pair_count = sum(count**2 for count in game.actions) * settings.population
        replica_bytes += action_pair_count * _BYTES_PER_REPLICA_ACTION_PAIR
    if learners.custom_learners:
        replica_bytes += player_count * _BYTES_PER_PYTHON_INSTANCE
    if settings.activity and any(map(is_import_path, settings.quantizer or ())):
        replica_bytes += 2 * player_count * _BYTES_PER_PYTHON_INSTANCE  # an encoder and a decoder
    plan = plan_checkpoints(
        game,
        event_rounds=(),
        round_count=settings.rounds,
        batch_size=settings.batch,
        replica_count=settings.replicas,
        action_count=action_count,
    )
    total_count = len(plan.total_rounds) * TOTALS_PER_CHECKPOINT
    bound_count = len(plan.recent_start_rounds) + len(plan.evaluation_rounds)
    replica_bytes += (total_count + bound_count * action_count) * _BYTES_PER_RECORDED_VALUE
    if settings.events:
        shared_bytes += MAX_RECORDED_VALUES * _BYTES_PER_RECORDED_VALUE

    layout = Layout.from_replica_count(settings.replicas)
    return shared_bytes + layout.block_count * layout.lane_count * replica_bytes


def _estimate_game_bytes(settings: Settings, game: Game) -> int:
    """Estimate a replica's fading factors, and its share of the parameters that events change."""
    if not (game.has_known_payoffs and game.is_compiled):
        return 0
    value_count = game.gains.size if isinstance(game, FadingPowerControlGame) else 0
    if parse_events(settings.events or ()).parameter_events:
        lane_count = (
            1 if settings.activity else Layout.from_replica_count(settings.replicas).lane_count
        )
        value_count += GameTimeline([0], [game]).count_parameters() // lane_count
    return value_count * _BYTES_PER_GAME_VALUE


def check_memory(
    settings: Settings, game: Game, learners: LearnerSet, payoffs_per_frame: int
) -> None:
    """Raise InputError if `estimate_run_bytes` exceeds MAX_RUN_BYTES."""
    byte_count = estimate_run_bytes(settings, game, learners, payoffs_per_frame)
    if byte_count <= MAX_RUN_BYTES:
        return
    names = [name for name in ("replicas", "batch", "population") if getattr(settings, name) > 1]
    remedy = (
        f"reduce {' or '.join(f'`{name}`' for name in names)}" if names else "use fewer actions"
    )
    if settings.measures:
        remedy += ", or remove `measures`"
    raise InputError(
        f"this run needs up to {byte_count / 1e9:,.1f} GB of memory, above the limit of"
        f" {MAX_RUN_BYTES / 1e9:g} GB: {remedy}"
    )
