"""Checks of best-response dynamics, best-response equivalence of games, and teaching."""

import numpy as np

from ftql.api.analysis import analyze
from ftql.api.results import Result
from ftql.config.environment import GameLike
from ftql.reproduction.common import (
    ActionTrace,
    format_numbers,
    format_profiles,
    get_action_trace,
    simulate_unquantized,
)
from ftql.reproduction.data import Check, CheckResult, LineChartSpec
from ftql_games.load import load_game
from ftql_games.measures import correlated_gaps, deviation_gains

_JORDAN_CYCLE = np.array([[0, 0, 0], [0, 0, 1], [0, 1, 1], [1, 1, 1], [1, 1, 0], [1, 0, 0]])
_JORDAN_CYCLE_COUNT = 100
_FIRST_ACTION_INIT = [[1, 0]]
# With fewer switches, two traces would agree trivially.
_MIN_SWITCH_COUNT = 10


def check_cournot_duopoly(seed: int) -> CheckResult:
    rng = np.random.default_rng(seed)
    intercept, slope, unit_cost = rng.uniform([80, 1, 5], [120, 2, 20]).round(1).tolist()
    grid, spacing = np.linspace(0, 60, 301, retstep=True)
    result = simulate_unquantized(
        "cournot",
        "best-response",
        seed=seed,
        rounds=20,
        game_params={"a": intercept, "b": slope, "c": unit_cost, "quantities": grid},
        init=np.eye(len(grid))[[0, -1]],
    )
    quantities = grid[get_action_trace(result)]
    equilibrium = (intercept - unit_cost) / (3 * slope)
    rounds = np.arange(1, len(quantities) + 1)
    return CheckResult(
        expected=(
            f"with a, b, c = {intercept:g}, {slope:g}, {unit_cost:g} each firm produces"
            f" (a − c)/3b = {equilibrium:.2f}, to the grid's {spacing:g}"
        ),
        observed=(
            f"{format_numbers(quantities[-1], 'g')} in round {len(quantities)},"
            f" from {format_numbers(quantities[0], 'g')}"
        ),
        holds=abs(quantities[-2:] - equilibrium).max() <= spacing * (1 + 1e-9),
        build_chart=lambda: LineChartSpec(
            title="Cournot adjustment",
            x_label="Round",
            y_label="Quantity",
            lines={f"firm {firm}": (rounds, quantities[:, firm]) for firm in range(2)},
            reference_lines={"(a − c)/3b": (rounds[[0, -1]], [equilibrium] * 2)},
        ),
    )


def check_cournot_steady_states(seed: int) -> CheckResult:
    game = load_game("random-common", {"actions": (4, 4), "seed": seed % 2**31})
    # The replicas start at random profiles, and are enough to cover all 16.
    result = simulate_unquantized(game, "best-response", seed=seed, rounds=10, replicas=1000)
    profiles = np.array(result.frequencies).argmax(axis=2).T
    is_steady = result.switching.max(axis=0) == 0
    steady_states = np.unique(profiles[is_steady], axis=0).tolist()
    equilibria = sorted(list(equilibrium.profile) for equilibrium in analyze(game).pure_equilibria)
    return CheckResult(
        expected=(
            "the steady states of a random 4×4 game are its equilibria,"
            f" {format_profiles(equilibria, 'abcd')}"
        ),
        observed=format_profiles(steady_states, "abcd") or "none",
        holds=steady_states == equilibria,
    )


def _simulate_jordan(seed: int) -> Result:
    return simulate_unquantized(
        "jordan",
        "best-response",
        seed=seed,
        rounds=len(_JORDAN_CYCLE) * _JORDAN_CYCLE_COUNT,
        init=_FIRST_ACTION_INIT,
        measures=True,
    )


def check_jordan_cycle(seed: int) -> CheckResult:
    result = _simulate_jordan(seed)
    cycles = get_action_trace(result).reshape(_JORDAN_CYCLE_COUNT, *_JORDAN_CYCLE.shape)
    identical_count = int((cycles == cycles[0]).all(axis=(1, 2)).sum())
    return CheckResult(
        expected=f"best responses cycle through {format_profiles(_JORDAN_CYCLE)}",
        observed=(
            f"{format_profiles(cycles[0])} in {identical_count} of {_JORDAN_CYCLE_COUNT} cycles;"
            f" verdict {result.verdict}"
        ),
        holds=(cycles == _JORDAN_CYCLE).all() and result.verdict == "cycling",
    )


def check_jordan_correlated(seed: int) -> CheckResult:
    game = load_game("jordan")
    result = _simulate_jordan(seed)
    frequencies = np.asarray(result.joint_play)[*_JORDAN_CYCLE.T]
    uniform_gap, _ = correlated_gaps(game, _JORDAN_CYCLE.T, np.ones(len(_JORDAN_CYCLE)))
    gap = max(uniform_gap, result.correlated_gap or 0)

    heads_grid = np.indices((21, 21, 21)).reshape(3, -1) / 20
    gains = deviation_gains(game, list(np.stack([heads_grid, 1 - heads_grid], axis=2)))
    equilibria = heads_grid[:, gains.sum(axis=0) < 1e-9].T
    return CheckResult(
        expected=(
            "play is uniform on those six, a correlated equilibrium; the only Nash one is ½ each"
        ),
        observed=(
            f"frequencies {frequencies.min():.4f} to {frequencies.max():.4f}, with a gap of"
            f" {gap:g}; Nash on a grid of 0.05: ({format_numbers(equilibria)})"
        ),
        holds=np.allclose(frequencies, 1 / 6)
        and gap < 1e-12
        and equilibria.tolist() == [[0.5] * 3],
    )


def _check_identical_traces(
    transformation: str, original: ActionTrace, transformed: ActionTrace, precondition: bool = True
) -> CheckResult:
    mismatch_count = int((original != transformed).any(axis=1).sum())
    switch_count = int(np.diff(original, axis=0).any(axis=1).sum())
    return CheckResult(
        expected=f"{transformation} changes no action",
        observed=(
            f"{mismatch_count} of {len(original):,} rounds differ,"
            f" in play with {switch_count} switches"
        ),
        holds=precondition and mismatch_count == 0 and switch_count >= _MIN_SWITCH_COUNT,
    )


def check_affine_invariance(seed: int) -> CheckResult:
    def compute_trace(game: GameLike) -> ActionTrace:
        results = [
            simulate_unquantized(game, learner, seed=seed, rounds=500, init=_FIRST_ACTION_INIT)
            for learner in ("best-response", "fictitious-play")
        ]
        return np.vstack([get_action_trace(result) for result in results])

    rng = np.random.default_rng(seed)
    jordan_payoffs = load_game("jordan").compute_payoffs(np.indices((2, 2, 2)).reshape(3, -1))
    # The perturbation is small enough to preserve the cycle.
    table = jordan_payoffs.reshape(3, 2, 2, 2) + rng.uniform(-0.2, 0.2, (3, 2, 2, 2))
    transformed_table = []
    for player, payoffs in enumerate(table):
        scale = rng.uniform(0.1, 10)
        offsets = rng.uniform(-50, 50, payoffs.shape).take([0], axis=player)
        transformed_table.append(scale * payoffs + offsets)
    return _check_identical_traces(
        "scaling payoffs and adding a function of the others' play",
        compute_trace(table),
        compute_trace(transformed_table),
    )


def check_zero_sum_equivalent(seed: int) -> CheckResult:
    rng = np.random.default_rng(seed)
    row, column = rng.uniform(0.2, 0.8, 2)  # the equilibrium's probabilities of action 0
    table = [[[1 - column, 0], [0, column]], [[0, 1 - row], [row, 0]]]
    lower_left = (column - row) / (1 - row)
    matrix = np.array([[1, 0], [lower_left, lower_left + row / (1 - row)]])
    computed_matrix = analyze(table).zero_sum_equivalent
    prior = rng.uniform(0.1, 1, (2, 2))
    original, transformed = (
        simulate_unquantized(game, "fictitious-play", seed=seed, rounds=2000, prior=prior)
        for game in (table, [matrix, -matrix])
    )
    return _check_identical_traces(
        f"replacing a 2×2 game by the zero-sum one with payoffs {format_numbers(matrix)}",
        get_action_trace(original),
        get_action_trace(transformed),
        precondition=computed_matrix is not None and np.allclose(computed_matrix, matrix),
    )


def _check_teaching_outcome(
    result: Result, expected: str, expected_profile: list[int], expected_payoff: float
) -> CheckResult:
    final_profile = get_action_trace(result)[-1].tolist()
    row_payoff = result.mean_payoffs[0, 0]
    action_names = [
        names[action] for names, action in zip(result.game.action_names, final_profile, strict=True)
    ]
    return CheckResult(
        expected=expected,
        observed=f"({', '.join(action_names)}), and row earns {row_payoff:.3f}",
        holds=final_profile == expected_profile and abs(row_payoff - expected_payoff) < 0.01,
    )


def check_teaching_learners(seed: int) -> CheckResult:
    result = simulate_unquantized("teaching", "fictitious-play", seed=seed, rounds=2000)
    expected = "two learners end at (down, left), where row earns 2"
    return _check_teaching_outcome(result, expected, expected_profile=[1, 0], expected_payoff=2)


def check_teaching_teacher(seed: int) -> CheckResult:
    result = simulate_unquantized(
        "teaching", "fixed,fictitious-play", seed=seed, rounds=2000, init=_FIRST_ACTION_INIT
    )
    expected = "by always playing up, row leads column to right and earns 3"
    return _check_teaching_outcome(result, expected, expected_profile=[0, 1], expected_payoff=3)


CHECKS: dict[str, Check] = {
    "cournot-duopoly": check_cournot_duopoly,
    "cournot-steady-states": check_cournot_steady_states,
    "jordan-cycle": check_jordan_cycle,
    "jordan-correlated": check_jordan_correlated,
    "affine-invariance": check_affine_invariance,
    "zero-sum-equivalent": check_zero_sum_equivalent,
    "teaching-learners": check_teaching_learners,
    "teaching-teacher": check_teaching_teacher,
}
