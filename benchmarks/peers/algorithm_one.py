"""Algorithm 1 in float64 JAX, as `jit` over `scan`, with the replicas on the last axis."""

from collections.abc import Callable, Sequence

import numpy as np
lazy import jax
lazy import jax.numpy as jnp

type PayoffFunction = Callable[[list[jax.Array]], list[jax.Array]]  # actions to payoffs, by player

BITS = 4
NOISE_HALF_WIDTH = 0.05
_MAX_CODE = 2**BITS - 1
_QUANTIZER_STEP = (1 + 2 * NOISE_HALF_WIDTH) / _MAX_CODE  # payoffs are in [0, 1]
_RATE_POWER = 0.8
_EXPLORATION_POWER = 0.25
_MAX_UNROLLED_ACTIONS = 12


def build_table_payoffs(table: np.ndarray) -> PayoffFunction:
    """Return the payoff function of `table`, which has the shape (players, *actions)."""
    flat_tables = table.reshape(len(table), -1)

    def look_up_payoffs(actions: list[jax.Array]) -> list[jax.Array]:
        profile_index = actions[0]
        for action, action_count in zip(actions[1:], table.shape[2:], strict=True):
            profile_index = profile_index * action_count + action
        return [jnp.asarray(flat_table)[profile_index] for flat_table in flat_tables]

    return look_up_payoffs


def build_channel_payoffs(capacities: Sequence[float]) -> PayoffFunction:
    """Return the payoff function of devices that share their channel's capacity equally."""

    def compute_shares(actions: list[jax.Array]) -> list[jax.Array]:
        loads = sum(jnp.arange(len(capacities))[:, None] == action for action in actions)
        shares = jnp.asarray(capacities)[:, None] / jnp.maximum(loads, 1)
        return [jnp.take_along_axis(shares, action[None], axis=0)[0] for action in actions]

    return compute_shares


def _sample_action(strategy: jax.Array, uniform: jax.Array) -> jax.Array:
    if len(strategy) > _MAX_UNROLLED_ACTIONS:
        return (jnp.cumsum(strategy[:-1], axis=0) < uniform).sum(axis=0)
    cumulative_probability = 0.0  # XLA fuses an unrolled sum, but not its own cumsum
    action = 0
    for probability in strategy[:-1]:
        cumulative_probability = cumulative_probability + probability
        action = action + (cumulative_probability < uniform)
    return action


def _play_round(
    compute_payoffs: PayoffFunction,
    scores: list[jax.Array],
    round_number: jax.Array,
    uniforms: jax.Array,
) -> list[jax.Array]:
    """Return each player's next scores, as [action, replica].

    `uniforms` is [player, purpose, replica]. The purposes are the action and the noise.
    """
    step_size = round_number**-_RATE_POWER
    exploration = round_number**-_EXPLORATION_POWER
    strategies = []
    actions = []
    for player, player_scores in enumerate(scores):
        weights = jnp.exp(player_scores - player_scores.max(axis=0))
        strategy = weights * ((1 - exploration) / weights.sum(axis=0)) + exploration / len(weights)
        strategies.append(strategy)
        actions.append(_sample_action(strategy, uniforms[player, 0]))
    next_scores = []
    for player, payoff in enumerate(compute_payoffs(actions)):
        shifted_payoff = payoff + 2 * NOISE_HALF_WIDTH * uniforms[player, 1]
        code = jnp.floor(shifted_payoff / _QUANTIZER_STEP + 0.5).clip(0, _MAX_CODE)
        decoded_payoff = code * _QUANTIZER_STEP - NOISE_HALF_WIDTH
        is_played = jnp.arange(len(scores[player]))[:, None] == actions[player]
        increments = jnp.where(is_played, step_size * decoded_payoff / strategies[player], 0.0)
        next_scores.append(scores[player] + increments)
    return next_scores


def build_job(
    compute_payoffs: PayoffFunction,
    action_counts: Sequence[int],
    replica_count: int,
    round_count: int,
) -> Callable[[], object]:
    """Return a function that plays the game. Its first call compiles."""
    jax.config.update("jax_enable_x64", True)

    def advance_scores(
        scores: list[jax.Array], inputs: tuple[jax.Array, jax.Array]
    ) -> tuple[list[jax.Array], None]:
        round_number, key = inputs
        uniforms = jax.random.uniform(key, (len(action_counts), 2, replica_count))
        return _play_round(compute_payoffs, scores, round_number, uniforms), None

    @jax.jit
    def play_rounds(key: jax.Array) -> list[jax.Array]:
        inputs = jnp.arange(1.0, round_count + 1), jax.random.split(key, round_count)
        scores = [jnp.zeros((action_count, replica_count)) for action_count in action_counts]
        return jax.lax.scan(advance_scores, scores, inputs)[0]

    return lambda: jax.block_until_ready(play_rounds(jax.random.key(0)))
