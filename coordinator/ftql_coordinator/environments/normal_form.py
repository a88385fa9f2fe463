"""The environment of a fixed game, played by single players or by populations."""

from dataclasses import replace
from operator import methodcaller
from typing import NamedTuple

import numpy as np

from ftql_compiler.primitives import slice_rows
from ftql_compiler.program import Kernel, Step, bind_kernel
from ftql_compiler.state import ConstantIntArray, Rows, State
from ftql_coordinator.environments import matching
from ftql_coordinator.environments.active_players import (
    SparseQueryState,
    build_last_action_step,
    evaluate_active_players,
)
from ftql_coordinator.environments.base import (
    Environment,
    EnvironmentConfig,
    EnvironmentInputs,
    PayoffBuffer,
)
from ftql_coordinator.environments.game_kernel import build_kernel_fields
from ftql_games.kernel import Query
from ftql_protocol.config import PlayerConfig
from ftql_protocol.random_streams import Purpose, derive_stream_keys


class _PayoffGatherState(State):
    player_count: int
    batch_size: int
    action_offsets: ConstantIntArray  # [player + 1]
    actions: Rows  # [player, round]
    counterfactual_payoffs: Rows  # [round, player, action]
    payoffs: Rows  # [round, player]


def _gather_played_payoffs(state: _PayoffGatherState, start_round: int, round_count: int) -> None:
    round_stride = state.action_offsets[state.player_count]
    for round_offset in range(round_count):
        for player in range(state.player_count):
            start = state.action_offsets[player]
            action_count = state.action_offsets[player + 1] - start
            payoff_vector = slice_rows(
                state.counterfactual_payoffs, round_offset * round_stride + start, action_count
            )
            action = state.actions[player * state.batch_size + round_offset]
            state.payoffs[round_offset * state.player_count + player] = payoff_vector[action]


class _QuerySpec(NamedTuple):
    """Identifies a payoff buffer. Requests with equal specifications share one."""

    matching_kernel: Kernel
    query: Query
    discount: float = 0.0
    prior_weights: tuple[float, ...] = ()  # for every action of every role, or empty


class NormalFormEnvironment(Environment):
    """Payoffs are a pure function of the profile, so every capability is available."""

    def __init__(self, config: EnvironmentConfig, inputs: EnvironmentInputs) -> None:
        self.is_compiled = config.game.is_compiled
        self._config = config
        self._inputs = inputs
        self._layout = inputs.actions.layout
        self._action_offsets = np.cumsum([0, *config.action_counts])
        self._player_count = len(self._action_offsets) - 1
        self._buffers: dict[_QuerySpec, PayoffBuffer] = {}
        self._gathered_payoffs: PayoffBuffer | None = None
        self._steps: list[Step] = []
        # The kernel under which every player is in a match of its own, if the settings have one.
        self._match_kernel: Kernel | None = None
        has_inactive_players = inputs.active_players is not None
        if inputs.active_players is not None and not config.game.accepts_inactive_players:
            last_action_step, last_actions = build_last_action_step(
                inputs.active_players, inputs.actions
            )
            self._steps.append(last_action_step)
            self._inputs = replace(inputs, actions=last_actions)
        if has_inactive_players and config.game.get_sparse_kernel(Query.PAYOFFS):
            self._match_kernel = evaluate_active_players
        elif config.population == 1:
            self._match_kernel = matching.evaluate_profile
        elif config.matching == "random":
            self._match_kernel = matching.evaluate_random_matching

    def request_realized_payoffs(self) -> PayoffBuffer:
        if self._match_kernel is not None:
            return self._request_buffer(_QuerySpec(self._match_kernel, Query.PAYOFFS))
        if self._gathered_payoffs is None:
            self._gathered_payoffs = self._add_gather_step()
        return self._gathered_payoffs

    def request_counterfactual_payoffs(self) -> PayoffBuffer:
        if self._match_kernel is not None:
            spec = _QuerySpec(self._match_kernel, Query.DEVIATIONS)
        elif self._config.matching == "single":
            spec = _QuerySpec(matching.evaluate_single_match, Query.DEVIATIONS)
        else:
            spec = _QuerySpec(matching.evaluate_empirical_beliefs, Query.EXPECTED)
        return self._request_buffer(spec)

    def request_expected_payoffs(self, config: PlayerConfig) -> PayoffBuffer:
        if config.belief_discount is None:
            spec = _QuerySpec(matching.evaluate_reported_strategies, Query.EXPECTED)
        else:
            spec = _QuerySpec(
                matching.evaluate_empirical_beliefs,
                Query.EXPECTED,
                discount=config.belief_discount,
                prior_weights=self._get_prior_weights(config),
            )
        return self._request_buffer(spec)

    def build_steps(self) -> list[Step]:
        return list(self._steps)

    def _get_prior_weights(self, config: PlayerConfig) -> tuple[float, ...]:
        """Return the role's prior on the other roles, with zeros inserted for its own actions."""
        role = config.player // self._config.population
        if not self._config.priors or not self._config.priors[role]:
            return ()
        weights = self._config.priors[role]
        offset = self._config.game.offsets[role]
        return (*weights[:offset], *[0.0] * config.action_count, *weights[offset:])

    def _request_buffer(self, spec: _QuerySpec) -> PayoffBuffer:
        if spec not in self._buffers:
            self._buffers[spec] = self._add_query_step(spec)
        return self._buffers[spec]

    def _add_query_step(self, spec: _QuerySpec) -> PayoffBuffer:
        game = self._config.game
        layout = self._layout
        timeline = self._config.timeline
        is_sparse = spec.matching_kernel is evaluate_active_players
        get_kernel = methodcaller(
            "get_sparse_kernel" if is_sparse else "get_sampling_kernel", spec.query
        )
        if spec.query is Query.PAYOFFS:
            player_offsets = np.arange(self._player_count + 1)
            output_offsets = np.arange(game.player_count + 1)
        else:
            player_offsets = self._action_offsets
            output_offsets = game.offsets
        round_stride = int(player_offsets[-1])
        is_reported = spec.matching_kernel is matching.evaluate_reported_strategies
        is_constant_in_frame = is_reported and timeline.is_constant
        stored_round_count = 1 if is_constant_in_frame else self._inputs.batch_size
        input_row_count = game.offsets[-1] if spec.query is Query.EXPECTED else game.player_count
        if is_sparse:
            input_row_count = 1 + 2 * game.player_count
        is_shuffled = spec.matching_kernel is matching.evaluate_random_matching
        has_beliefs = spec.matching_kernel is matching.evaluate_empirical_beliefs

        state_class = SparseQueryState if is_sparse else matching.PayoffQueryState
        state = state_class(
            layout,
            **build_kernel_fields(timeline, get_kernel, layout, self._inputs.seed),
            query_input=layout.allocate_rows(input_row_count),
            query_output=layout.allocate_rows(output_offsets[-1]),
            role_count=game.player_count,
            population=self._config.population,
            batch_size=self._inputs.batch_size,
            output_offsets=output_offsets,
            action_offsets=game.offsets,
            actions=self._inputs.actions,
            strategies=self._inputs.strategies,
            payoffs=layout.allocate_rows(stored_round_count * round_stride),
            round_stride=round_stride,
            stream_key=derive_stream_keys(self._inputs.seed, Purpose.MATCH, 0, layout),
            permutations=layout.allocate_rows(self._player_count if is_shuffled else 0),
            action_weights=layout.allocate_rows(
                game.offsets[-1] if has_beliefs else 0, spec.prior_weights or 0.0
            ),
            discount=spec.discount,
        )
        if is_sparse:
            state.set("active_players", self._inputs.active_players)
        self._steps.append(bind_kernel(spec.matching_kernel, state, game.get_kernel_error))
        return PayoffBuffer(
            state.payoffs, 0 if is_constant_in_frame else round_stride, player_offsets
        )

    def _add_gather_step(self) -> PayoffBuffer:
        """Derive realized payoffs from counterfactual ones, for players that have no own match."""
        state = _PayoffGatherState(
            self._layout,
            player_count=self._player_count,
            batch_size=self._inputs.batch_size,
            action_offsets=self._action_offsets,
            actions=self._inputs.actions,
            counterfactual_payoffs=self.request_counterfactual_payoffs().rows,
            payoffs=self._layout.allocate_rows(self._inputs.batch_size * self._player_count),
        )
        self._steps.append(bind_kernel(_gather_played_payoffs, state))
        return PayoffBuffer(state.payoffs, self._player_count, np.arange(self._player_count))
