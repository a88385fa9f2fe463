"""Checks of fictitious play, after Fudenberg and Levine's The Theory of Learning in Games."""

from collections.abc import Iterator
from functools import partial
from itertools import cycle, groupby, islice

import numpy as np

from ftql.api.analysis import analyze
from ftql.api.results import Result
from ftql.reproduction.common import (
    ActionTrace,
    format_numbers,
    format_profiles,
    get_action_trace,
    simulate_unquantized,
)
from ftql.reproduction.data import Check, CheckResult, LineChartSpec
from ftql_games.game import Game
from ftql_games.load import load_game
from ftql_games.measures import is_nash, profile_gaps
from ftql_games.table import TableGame

_PENNIES_PRIOR = [[1.5, 2], [2, 1.5]]
_SHAPLEY_INIT = [[1, 0, 0], [0, 1, 0]]
_SHAPLEY_CYCLE = [(0, 1), (0, 2), (1, 2), (1, 0), (2, 0), (2, 1)]
_ROUND_COUNT = 100_000
_ORDINAL_GAME_COUNT = 30
_CHART_POINT_COUNT = 1500

_simulate = partial(simulate_unquantized, learner="fictitious-play")


def _build_frequency_chart(title: str, result: Result) -> LineChartSpec:
    row_actions = get_action_trace(result)[:, 0]
    rounds = np.unique(np.geomspace(1, len(row_actions), _CHART_POINT_COUNT).astype(int))
    lines = {
        name: (rounds, np.cumsum(row_actions == action)[rounds - 1] / rounds)
        for action, name in enumerate(result.game.action_names[0])
    }
    return LineChartSpec(
        title=title, x_label="Round", y_label="Row's frequencies", lines=lines, log_x=True
    )


def check_pennies_table(seed: int) -> CheckResult:
    result = _simulate("matching-pennies", seed=seed, rounds=4, prior=_PENNIES_PRIOR)
    trace = get_action_trace(result)
    opponent_actions = trace[:, ::-1]
    weights = _PENNIES_PRIOR + np.eye(2)[opponent_actions].cumsum(axis=0)
    row_text, column_text = (
        " ".join(f"({format_numbers(pair)})" for pair in weights[:, player]) for player in range(2)
    )
    expected = (
        "TT, TH, TH, HH; row's weights (1.5, 3) (2.5, 3) (3.5, 3) (4.5, 3);"
        " column's (2, 2.5) (2, 3.5) (2, 4.5) (3, 4.5)"
    )
    observed = f"{format_profiles(trace)}; row's weights {row_text}; column's {column_text}"
    return CheckResult(expected=expected, observed=observed, holds=observed == expected)


def check_pennies_frequencies(seed: int) -> CheckResult:
    result = _simulate("matching-pennies", seed=seed, rounds=_ROUND_COUNT, prior=_PENNIES_PRIOR)
    heads_frequencies = np.array(result.frequencies)[:, 0, 0]
    return CheckResult(
        expected="frequencies converge to ½ (± 0.01), though the strategies do not",
        observed=f"{format_numbers(heads_frequencies, '.4f')}; verdict {result.verdict}",
        holds=abs(heads_frequencies - 0.5).max() < 0.01 and result.verdict == "frequencies",
        build_chart=lambda: _build_frequency_chart("Matching pennies", result),
    )


def _simulate_ordinal_games(seed: int, round_count: int) -> Iterator[tuple[Game, ActionTrace]]:
    """Simulate 4×4 games in which each player's payoffs are a random permutation of 0 to 15."""
    rng = np.random.default_rng(seed)
    for _ in range(_ORDINAL_GAME_COUNT):
        game = TableGame([rng.permutation(16).reshape(4, 4) for _ in range(2)])
        prior = rng.uniform(0.1, 1, (2, 4))
        yield game, get_action_trace(_simulate(game, seed=seed, rounds=round_count, prior=prior))


def check_strict_equilibria_absorb(seed: int) -> CheckResult:
    reached_count = learned_count = exit_count = 0
    for game, trace in _simulate_ordinal_games(seed, round_count=500):
        is_strict = profile_gaps(game, trace.T) > 0
        if is_strict.any():
            first_round = int(is_strict.argmax())
            reached_count += 1
            learned_count += int(first_round > 0)
            exit_count += int((trace[first_round:] != trace[first_round]).any())
    return CheckResult(
        expected="a strict equilibrium, once played, is never left",
        observed=(
            f"one was played in {reached_count} random games ({learned_count} after round 1),"
            f" and left in {exit_count}"
        ),
        holds=learned_count > 0 and exit_count == 0,
    )


def check_steady_states_are_equilibria(seed: int) -> CheckResult:
    # In the rounds after the warm-up, a gain of 1 per round outweighs all earlier payoffs.
    warm_up_rounds = 200
    is_equilibrium = [
        bool(is_nash(game, trace[-1:].T)[0])
        for game, trace in _simulate_ordinal_games(seed, round_count=4000)
        if (trace[warm_up_rounds:] == trace[-1]).all()
    ]
    return CheckResult(
        expected="a profile on which play stays is a Nash equilibrium",
        observed=(
            f"play stayed in {len(is_equilibrium)} random games,"
            f" on an equilibrium in {sum(is_equilibrium)}"
        ),
        holds=bool(is_equilibrium) and all(is_equilibrium),
    )


def _generate_games(name: str, shape: tuple[int, int], seed: int, game_count: int) -> list[Game]:
    game_seeds = np.random.default_rng(seed).integers(2**31, size=game_count).tolist()
    return [load_game(name, {"actions": shape, "seed": game_seed}) for game_seed in game_seeds]


def check_convergence_in_2x2(seed: int) -> CheckResult:
    games = _generate_games("random", (2, 2), seed, game_count=24)
    results = [_simulate(game, seed=seed, rounds=_ROUND_COUNT // 4) for game in games]
    nash_convs = np.array([result.frequency_nash_conv for result in results], dtype=float)
    max_nash_conv = np.max(nash_convs / [result.game.payoff_range for result in results])
    return CheckResult(
        expected="in generic 2×2 games frequencies converge: NashConv below 2% of the range",
        observed=f"at most {max_nash_conv:.2%} in {len(results)} random games",
        holds=max_nash_conv < 0.02,
    )


def check_convergence_in_zero_sum(seed: int) -> CheckResult:
    (game,) = _generate_games("random-zero-sum", (6, 9), seed, game_count=1)
    solution = analyze(game).zero_sum
    value = solution.value if solution else np.nan
    result = _simulate(game, seed=seed, rounds=4 * _ROUND_COUNT)
    expected_payoffs = game.compute_expected_payoffs(np.hstack(result.frequencies).T)
    row_payoffs, column_payoffs = np.split(expected_payoffs, [game.actions[0]])
    lower_bound = -column_payoffs.max()
    upper_bound = row_payoffs.max()
    return CheckResult(
        expected=(
            f"in a random 6×9 zero-sum game frequencies secure its value, {value:.4f} (± 0.02)"
        ),
        observed=f"row secures {lower_bound:.4f}, and column holds it to {upper_bound:.4f}",
        holds=np.allclose([lower_bound, upper_bound], value, rtol=0, atol=0.02),
    )


def check_convergence_by_dominance(seed: int) -> CheckResult:
    fractions = []
    for game in _generate_games("random-dominance", (3, 3), seed, game_count=8):
        dominance = analyze(game).dominance
        trace = get_action_trace(_simulate(game, seed=seed, rounds=_ROUND_COUNT))
        fractions.append((trace == np.ravel(dominance.surviving)).mean() if dominance else 0.0)
    return CheckResult(
        expected="in dominance-solvable games the surviving actions take over 99% of play",
        observed=f"at least {min(fractions):.3%} in {len(fractions)} random games",
        holds=min(fractions) > 0.99,
    )


def _simulate_shapley(seed: int, diagonal: float = 0.0) -> Result:
    return _simulate(
        "shapley",
        seed=seed,
        rounds=_ROUND_COUNT,
        init=_SHAPLEY_INIT,
        game_params={"diagonal": diagonal},
    )


def check_shapley_cycle(seed: int) -> CheckResult:
    trace = get_action_trace(_simulate_shapley(seed))
    profiles = []
    run_lengths = []
    for profile, repetitions in groupby(map(tuple, trace.tolist())):
        profiles.append(profile)
        run_lengths.append(len(list(repetitions)))
    run_lengths.pop()  # truncated by the end of the simulation
    period = len(_SHAPLEY_CYCLE)
    follows_cycle = profiles == list(islice(cycle(_SHAPLEY_CYCLE), len(profiles)))
    lengths_increase = np.greater(run_lengths[period:], run_lengths[:-period]).all()
    return CheckResult(
        expected=(
            f"{format_profiles(_SHAPLEY_CYCLE, 'abc')} repeatedly,"
            " each run longer than in the previous cycle"
        ),
        observed=(
            f"{format_profiles(profiles[: period + 1], 'abc')}, ...: {len(profiles)} runs,"
            f" up to {max(run_lengths, default=0):,} rounds long"
        ),
        holds=len(profiles) > 3 * period and follows_cycle and lengths_increase,
    )


def check_shapley_diverges(seed: int) -> CheckResult:
    result = _simulate_shapley(seed)
    frequencies = np.cumsum(get_action_trace(result)[:, 0] == 0) / np.arange(1, _ROUND_COUNT + 1)
    late_start = _ROUND_COUNT // 10
    early_range = np.ptp(frequencies[100:1000])
    late_range = np.ptp(frequencies[late_start:])
    return CheckResult(
        expected="frequencies do not converge: row's frequency of a keeps varying by over 0.3",
        observed=(
            f"by {early_range:.2f} in rounds 100 to 1,000, and {late_range:.2f} in rounds"
            f" {late_start:,} to {_ROUND_COUNT:,}; verdict {result.verdict}"
        ),
        holds=min(early_range, late_range) > 0.3 and result.verdict == "cycling",
        build_chart=lambda: _build_frequency_chart("Shapley's game", result),
    )


def check_shapley_with_diagonal(seed: int) -> CheckResult:
    result = _simulate_shapley(seed, diagonal=0.5)
    frequencies = np.array(result.frequencies)
    return CheckResult(
        expected="with ½ on the diagonal, frequencies converge to ⅓ (± 0.01)",
        observed=f"{frequencies.min():.4f} to {frequencies.max():.4f}",
        holds=abs(frequencies - 1 / 3).max() < 0.01,
        build_chart=lambda: _build_frequency_chart("Shapley's game with ½ on the diagonal", result),
    )


def _measure_switching_and_regret(
    game: str, prior: list[list[float]], seed: int, round_count: int
) -> tuple[float, float]:
    result = _simulate(game, seed=seed, rounds=round_count, prior=prior, measures=True)
    return float(result.switching.max()), float(np.max(np.asarray(result.regrets)))


def check_consistency(seed: int) -> CheckResult:
    early = _measure_switching_and_regret("matching-pennies", _PENNIES_PRIOR, seed, 100)
    late = _measure_switching_and_regret("matching-pennies", _PENNIES_PRIOR, seed, _ROUND_COUNT)
    # With this prior the players miscoordinate, and both switch, in every round.
    opposed_prior = [[1, 1.5], [1.5, 1]]
    alternating = _measure_switching_and_regret("coordination", opposed_prior, seed, _ROUND_COUNT)
    vanishes = max(late) < min(0.01, max(early) / 10)
    return CheckResult(
        expected="regret vanishes with the switch rate; players who always switch keep ½",
        observed=(
            f"(switch rate, regret) fall from ({format_numbers(early)}) to ({format_numbers(late)})"
            f" in matching pennies, and are ({format_numbers(alternating)}) in miscoordination"
        ),
        holds=vanishes and np.allclose(alternating, (1, 0.5), atol=1e-3),
    )


CHECKS: dict[str, Check] = {
    "pennies-table": check_pennies_table,
    "pennies-frequencies": check_pennies_frequencies,
    "strict-equilibria-absorb": check_strict_equilibria_absorb,
    "steady-states-are-equilibria": check_steady_states_are_equilibria,
    "converges-in-2x2": check_convergence_in_2x2,
    "converges-in-zero-sum": check_convergence_in_zero_sum,
    "converges-by-dominance": check_convergence_by_dominance,
    "shapley-cycle": check_shapley_cycle,
    "shapley-diverges": check_shapley_diverges,
    "shapley-with-diagonal": check_shapley_with_diagonal,
    "consistency": check_consistency,
}
