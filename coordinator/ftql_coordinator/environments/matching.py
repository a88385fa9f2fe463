"""Kernels that decide which players meet in a round, and query the game for their payoffs.

Each returns 0, or 1 if the game's kernel failed.
"""

from ftql_compiler.primitives import Words, call_function, floor, inline, slice_rows
from ftql_compiler.state import ConstantIntArray, Rows
from ftql_coordinator.environments.game_kernel import GameKernelState, prepare_round
from ftql_protocol.random_streams import draw_uniform


class PayoffQueryState(GameKernelState):
    """One kind of query to the game, for every player and round of a frame."""

    query_input: Rows
    query_output: Rows

    role_count: int
    population: int
    batch_size: int
    output_offsets: ConstantIntArray  # [role + 1]: its first row in query_output
    action_offsets: ConstantIntArray  # [role + 1]: its first action among all roles' actions
    actions: Rows  # [player, round]
    strategies: Rows  # [player, action]
    payoffs: Rows  # [round, player, value]
    round_stride: int  # the rows of `payoffs` per round

    stream_key: Words
    permutations: Rows  # [role, match]: the member that plays, under random matching
    action_weights: Rows  # [role, action]: discounted counts, under empirical beliefs
    discount: float


@inline
def query_game(state: PayoffQueryState, output: Rows) -> int:
    """Call the game's kernel on `query_input`, and return its status."""
    return call_function(
        state.function,
        (
            state.int_parameters,
            state.float_parameters,
            state.query_input,
            output,
            state.scratch,
            state.lane_count,
        ),
    )


@inline
def _query_and_broadcast(state: PayoffQueryState, round_offset: int) -> int:
    """Query the game once, and give every member of a role that role's output."""
    status = query_game(state, state.query_output)
    row = round_offset * state.round_stride
    for role in range(state.role_count):
        for _ in range(state.population):
            for output_row in range(state.output_offsets[role], state.output_offsets[role + 1]):
                state.payoffs[row] = state.query_output[output_row]
                row += 1
    return status


def evaluate_profile(state: PayoffQueryState, start_round: int, round_count: int) -> int:
    """With one player in each role, query the profile that was played."""
    for round_offset in range(round_count):
        prepare_round(state, start_round + round_offset)
        for role in range(state.role_count):
            state.query_input[role] = state.actions[role * state.batch_size + round_offset]
        output = slice_rows(state.payoffs, round_offset * state.round_stride, state.round_stride)
        if query_game(state, output):
            return 1
    return 0


@inline
def _shuffle_members(state: PayoffQueryState, round_index: int) -> None:
    """Fill `permutations` by an inside-out Fisher-Yates shuffle of each role's members."""
    player_count = state.role_count * state.population
    for index in range(player_count):
        member = index % state.population
        uniform_sample = draw_uniform(state.stream_key, round_index * player_count + index)
        swap_index = index - floor(uniform_sample * (member + 1))
        state.permutations[index] = state.permutations[swap_index]
        state.permutations[swap_index] = member


def evaluate_random_matching(state: PayoffQueryState, start_round: int, round_count: int) -> int:
    """Partition the players into random matches, with one member of each role, and query each."""
    population = state.population
    for round_offset in range(round_count):
        prepare_round(state, start_round + round_offset)
        _shuffle_members(state, start_round + round_offset)
        for match in range(population):
            for role in range(state.role_count):
                player = role * population + state.permutations[role * population + match]
                state.query_input[role] = state.actions[player * state.batch_size + round_offset]
            if query_game(state, state.query_output):
                return 1
            for role in range(state.role_count):
                start = state.output_offsets[role]
                size = state.output_offsets[role + 1] - start
                member = state.permutations[role * population + match]
                row = round_offset * state.round_stride + start * population + member * size
                for index in range(size):
                    state.payoffs[row + index] = state.query_output[start + index]
    return 0


def evaluate_single_match(state: PayoffQueryState, start_round: int, round_count: int) -> int:
    """Query one random match, which every player observes."""
    for round_offset in range(round_count):
        prepare_round(state, start_round + round_offset)
        for role in range(state.role_count):
            position = (start_round + round_offset) * state.role_count + role
            member = floor(draw_uniform(state.stream_key, position) * state.population)
            player = role * state.population + member
            state.query_input[role] = state.actions[player * state.batch_size + round_offset]
        if _query_and_broadcast(state, round_offset):
            return 1
    return 0


def evaluate_empirical_beliefs(state: PayoffQueryState, start_round: int, round_count: int) -> int:
    """Query expected payoffs against each role's discounted action counts."""
    weights = state.action_weights
    for round_offset in range(round_count):
        prepare_round(state, start_round + round_offset)
        for role in range(state.role_count):
            start = state.action_offsets[role]
            end = state.action_offsets[role + 1]
            for row in range(start, end):
                weights[row] *= state.discount
            for player in range(role * state.population, (role + 1) * state.population):
                action = state.actions[player * state.batch_size + round_offset]
                weights[start + action] += 1.0 / state.population
            total_weight = 0.0
            for row in range(start, end):
                total_weight += weights[row]
            for row in range(start, end):
                state.query_input[row] = weights[row] / total_weight
        if _query_and_broadcast(state, round_offset):
            return 1
    return 0


def evaluate_reported_strategies(
    state: PayoffQueryState, start_round: int, round_count: int
) -> int:
    """Query expected payoffs against each role's mean strategy, as reported for the frame."""
    for role in range(state.role_count):
        start = state.action_offsets[role]
        action_count = state.action_offsets[role + 1] - start
        for action in range(action_count):
            total = 0.0
            for member in range(state.population):
                total += state.strategies[start * state.population + member * action_count + action]
            state.query_input[start + action] = total / state.population
    for round_offset in range(round_count if state.has_changes else 1):
        prepare_round(state, start_round + round_offset)
        if _query_and_broadcast(state, round_offset):
            return 1
    return 0
