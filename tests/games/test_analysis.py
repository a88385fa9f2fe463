"""Equilibria and guaranteed bits, against theory and hand arithmetic."""

import itertools
import json
from collections import Counter

import numpy as np
import pytest

from ftql_games.analysis import analyze, compute_guaranteed_bits, equilibria, mixed
from ftql_games.errors import GameError
from ftql_games.load import load_game
from ftql_games.measures import correlated_gaps, deviation_gains, profile_gaps
from ftql_games.table import TableGame
from ftql_games.tabulate import tabulate_game
from ftql_games.wireless.channels import ChannelGame

RESCALINGS = [(1, 0), (1e-12, 0), (0.01, 1e9), (np.pi, -5), (1e50, 0)]


def get_skipped_parts(analysis):
    return {part.part for part in analysis.skipped}


@pytest.mark.parametrize(
    ("name", "params", "gap", "bits"),
    [
        ("paper-example-1", {}, 1.8, 3),
        ("prisoners-dilemma", {}, 1, 5),
        ("channels", {"devices": 20, "channels": 4}, 1 / 30, 7),
    ],
)
def test_guaranteed_bits_of_worked_examples(name, params, gap, bits):
    result = analyze(load_game(name, params)).pure_equilibria[0]
    assert (result.gap, result.threshold) == pytest.approx((gap, gap / 3))
    assert (result.strict, result.bits_guaranteed) == (True, bits)


def test_spacing_must_be_strictly_below_threshold():
    assert [compute_guaranteed_bits(gap, 0.3) for gap in (0.1 + 0.2, 0.31, 1, 0)] == [3, 2, 1, None]
    for offset in np.linspace(1e9, 2e9, 20):  # a range of 5 gaps puts 4 bits on the threshold
        game = TableGame([np.array([0, 0.04, 0.05]) + offset])
        assert equilibria(game).listed[0].bits_guaranteed == 5


def test_noise_widens_the_range():
    analysis = analyze(load_game("prisoners-dilemma"), noise_bound=3)
    assert (analysis.payoff_range, analysis.pure_equilibria[0].bits_guaranteed) == (11, 6)
    with pytest.raises(GameError, match="noise"):
        analyze(load_game("chicken"), noise_bound=np.nan)


def test_a_near_tie_is_not_strict():
    analysis = analyze(TableGame([[[0.1 + 0.2], [0.3]], [[0], [0]]]))
    assert [
        (entry.strict, entry.gap, entry.bits_guaranteed) for entry in analysis.pure_equilibria
    ] == [(False, 0, None)] * 2
    assert len(analysis.mixed_equilibria) == 2
    assert analysis.mixed_continuum
    assert "No equilibrium is strict" in analysis.outlook


def test_truncated_list_keeps_strict_equilibria():
    table = np.zeros((2, 200, 200))
    table[:, -1, -1] = 1
    analysis = analyze(TableGame(table))
    assert (analysis.pure_count, len(analysis.pure_equilibria)) == (199**2 + 1, 1000)
    assert analysis.pure_equilibria[-1].strict
    assert "pure_equilibria" in get_skipped_parts(analysis)


@pytest.mark.parametrize("collisions", [False, True])
@pytest.mark.parametrize("devices", [1, 2, 3, 6])
@pytest.mark.parametrize("capacities", [[1], [1, 1, 1], [0.3, 0.1 + 0.2, 0.9], [1, 0.7, 0.15, 0.4]])
def test_loads_agree_with_the_table(capacities, devices, collisions):
    game = ChannelGame(devices, capacities, np.linspace(2, 1, devices), collisions)
    table = tabulate_game(game)
    all_profiles = np.indices(game.actions).reshape(devices, -1)
    gaps = profile_gaps(table, all_profiles)
    loads = [
        tuple(np.bincount(profile, minlength=len(capacities)))
        for profile in all_profiles.T[gaps >= 0]
    ]
    result = equilibria(game)
    assert result.complete
    assert equilibria(table).count == len(loads)
    assert {tuple(entry.loads): entry.profiles for entry in result.listed} == Counter(loads)
    for entry in result.listed:
        min_gap = min(
            gap
            for gap, vector in zip(gaps[gaps >= 0], loads, strict=True)
            if list(vector) == entry.loads
        )
        listed_gap = profile_gaps(game, np.transpose([entry.profile]))[0]
        assert [min_gap, listed_gap] == pytest.approx(
            [np.inf if entry.gap is None else entry.gap] * 2
        )


def test_a_thousand_devices_are_analysed_by_loads():
    analysis = analyze(ChannelGame(1000, np.ones(50)))
    (result,) = analysis.pure_equilibria
    assert (result.loads, result.profiles) == ([20] * 50, None)
    assert result.gap == pytest.approx(1 / 20 - 1 / 21)
    assert {"dominance", "correlated"} <= get_skipped_parts(analysis)


def test_oversized_game_is_reported_as_skipped():
    game = load_game("polymatrix", {"players": 100})
    assert equilibria(game) is None
    assert "pure_equilibria" in get_skipped_parts(analyze(game))


@pytest.mark.parametrize(("scale", "offset"), RESCALINGS)
def test_chicken_at_any_scale(scale, offset):
    analysis = analyze(TableGame(load_game("chicken").table * scale + offset))
    expected = [[[1, 0], [0, 1]], [[2 / 3, 1 / 3]] * 2, [[0, 1], [1, 0]]]
    assert np.allclose(analysis.mixed_equilibria, expected)
    assert not analysis.mixed_continuum
    for play in analysis.correlated, analysis.coarse_correlated:
        assert play.support == [[0, 0], [0, 1], [1, 0]]
        assert play.probabilities == pytest.approx([0.5, 0.25, 0.25], abs=1e-4)
        assert (play.welfare - 2 * offset) / scale == pytest.approx(10.5, abs=1e-3)


def test_huge_penalty_does_not_affect_correlated_equilibrium():
    table = np.full((2, 3, 3), -1e10)
    table[:, :2, :2] = load_game("prisoners-dilemma").table
    assert analyze(TableGame(table)).coarse_correlated.support == [[1, 1]]


@pytest.mark.parametrize(("scale", "offset"), RESCALINGS)
def test_extreme_equilibria_of_a_degenerate_game(scale, offset):
    # Against the first row, column is indifferent; that row is best while y₀ ≥ 2/3.
    table = np.array([[[3, 3], [2, 5], [0, 6]], [[3, 3], [2, 6], [3, 1]]])
    analysis = analyze(TableGame(table * scale + offset))
    expected = [[1, 0, 0, 1, 0], [1, 0, 0, 2 / 3, 1 / 3], [0, 1 / 3, 2 / 3, 1 / 3, 2 / 3]]
    assert np.allclose([row + column for row, column in analysis.mixed_equilibria], expected)
    assert analysis.mixed_continuum


def test_coordination_has_equilibrium_per_action_subset():
    assert len(analyze(load_game("coordination", {"actions": 6})).mixed_equilibria) == 2**6 - 1


@pytest.mark.parametrize("seed", range(10))
def test_random_game_results_are_equilibria(seed):
    game = load_game("random", {"actions": "4,6", "seed": seed})
    analysis = analyze(game)
    strategies = [
        np.array(player_strategies)
        for player_strategies in zip(*analysis.mixed_equilibria, strict=True)
    ]
    assert len(analysis.mixed_equilibria) % 2 == 1
    assert deviation_gains(game, strategies).max() < 1e-12
    for kind, play in enumerate([analysis.correlated, analysis.coarse_correlated]):
        assert correlated_gaps(game, np.transpose(play.support), play.probabilities)[kind] < 1e-8
    best_nash = np.einsum("pab,na,nb->n", game.table, *strategies).max()
    assert (
        best_nash - 1e-8 < analysis.correlated.welfare < analysis.coarse_correlated.welfare + 1e-8
    )


def test_too_many_supports_are_skipped(monkeypatch):
    monkeypatch.setattr(mixed, "MAX_WORK", 100)
    assert get_skipped_parts(analyze(load_game("shapley"))) == {"mixed_equilibria"}


def test_dominance_by_mixture_enables_further_rounds():
    table = [[[3, 0], [0, 3], [1, 1]], [[1, 0], [1, 0], [0, 5]]]
    dominance = analyze(TableGame(table)).dominance
    steps = [(entry.round, entry.player, entry.action, entry.by) for entry in dominance.eliminated]
    assert steps == [(1, 0, 2, None), (2, 1, 1, 0), (3, 0, 1, 0)]
    assert (dominance.surviving, dominance.solvable) == ([[0], [0]], True)


def test_the_value_of_a_constant_sum_game():
    row = np.array([[3, -1, 9], [-2, 1, 9]])
    solution = analyze(TableGame([row, 5 - row])).zero_sum
    assert solution.value == pytest.approx(1 / 7)
    assert np.allclose(np.concatenate(solution.strategies), np.array([3, 4, 2, 5, 0]) / 7)
    assert analyze(load_game("shapley")).zero_sum is None


@pytest.mark.parametrize("sign", [1, -1])
def test_the_zero_sum_equivalent_of_a_cyclic_game(sign):
    # σ₁ = 3/4 and σ₂ = 1/3, so a = −5/3 and b = 4/3.
    analysis = analyze(TableGame(sign * np.array([[[2, 0], [0, 1]], [[0, 1], [3, 0]]])))
    assert np.allclose(analysis.zero_sum_equivalent, sign * np.array([[1, 0], [-5 / 3, 4 / 3]]))
    assert "no pure equilibrium" in analysis.outlook
    assert analyze(load_game("stag-hunt")).zero_sum_equivalent is None


@pytest.mark.parametrize("shape", [(1, 1), (1, 3), (2, 1, 1), (2, 2, 2), (3, 2, 1, 2)])
def test_constant_and_tiny_games_give_strict_json(shape):
    fields = analyze(TableGame(np.zeros(shape))).to_dict()
    assert json.loads(json.dumps(fields, allow_nan=False)) == fields
    assert {"profile", "strict", "gap", "bits_guaranteed"} <= set(fields["pure_equilibria"][0])


@pytest.mark.parametrize("penalty", [1e13, 1e17, 1e90])
def test_unused_penalty_creates_no_ties(penalty):
    payoffs = np.array([[3, 0, 3], [5, 1, 5], [-penalty] * 3])
    game = TableGame([payoffs, payoffs.T])
    analysis = analyze(game)
    assert [(entry.profile, entry.gap) for entry in analysis.pure_equilibria] == [([1, 1], 1)]
    assert analysis.dominance.surviving == [[1], [1]]
    assert analysis.zero_sum is None
    assert profile_gaps(game, [[0], [0]]).tolist() == [-2]


def test_undominated_penalty_keeps_mixed_equilibrium_exact():
    # The third action is a best response to itself, so dominance does not remove it.
    payoffs = np.array([[6, 2, 0], [7, 0, 0], [-1e18, -1e18, 1]])
    mixed_equilibria = analyze(TableGame([payoffs, payoffs.T])).mixed_equilibria
    assert [[2 / 3, 1 / 3, 0]] * 2 in mixed_equilibria


def compute_nash_conv(game, strategies):
    """Compute NashConv by summing over all profiles, without the package's kernels."""
    payoffs = [np.zeros(count) for count in game.actions]
    for profile in itertools.product(*map(range, game.actions)):
        probabilities = [strategies[player][action] for player, action in enumerate(profile)]
        for player, action in enumerate(profile):
            weight = np.prod(probabilities[:player] + probabilities[player + 1 :])
            payoffs[player][action] += weight * game.table[player][profile]
    return sum(
        values.max() - values @ strategy
        for values, strategy in zip(payoffs, strategies, strict=True)
    )


@pytest.mark.parametrize("actions", ["2,2,2", "3,4,2", "4,4,4", "3,2,2,3"])
@pytest.mark.parametrize("seed", range(3))
def test_traced_equilibrium_of_random_game(actions, seed):
    game = load_game("random-zero-sum", {"actions": actions, "seed": seed})
    analysis = analyze(game)
    (strategies,) = analysis.mixed_equilibria
    assert [sum(strategy) for strategy in strategies] == pytest.approx([1] * game.player_count)
    assert min(map(min, strategies)) >= 0
    assert compute_nash_conv(game, strategies) < 1e-10
    assert analysis.mixed_nash_conv < 1e-10


@pytest.mark.parametrize(("scale", "offset"), RESCALINGS)
def test_traced_equilibrium_of_biased_jordan_game(scale, offset):
    # Player 0 earns 3 for matching player 1 on H, so player 1 plays H with probability 1/3.
    table = load_game("jordan").table.copy()
    table[0, 0, 0] = 3
    (strategies,) = analyze(TableGame(table * scale + offset)).mixed_equilibria
    assert np.allclose(strategies, [[1 / 2, 1 / 2], [1 / 3, 2 / 3], [1 / 2, 1 / 2]], atol=1e-4)


def test_traced_equilibrium_is_labelled_as_one_of_several():
    analysis = analyze(load_game("jordan"))
    assert analysis.mixed_equilibria == [[[0.5, 0.5]] * 3]
    assert [entry.part for entry in analysis.skipped] == ["mixed_equilibria"]
    assert "one of possibly several" in analysis.skipped[0].reason
