"""Each learner against a few lines of NumPy that replay the same actions."""

import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.special import softmax

import ftql
from ftql_agent.learners.registry import LEARNERS
from helpers.choice_maps import CHOICE_MAPS, apply_tsallis
from helpers.cli import invoke_cli_json

ROUND_COUNT = 24  # few enough for a snapshot of every round
NON_SQUARE = np.random.default_rng(1).uniform(-2, 3, (2, 3, 5))
THREE_PLAYERS = np.random.default_rng(2).uniform(-2, 3, (3, 2, 4, 3))
GRADIENTS = {"entropy": np.log, "euclidean": np.array, "tsallis": lambda init: -(init**-0.5)}
both_games = pytest.mark.parametrize("table", [NON_SQUARE, THREE_PLAYERS], ids=["3x5", "2x4x3"])


def simulate_unquantized(game, learner, rounds=ROUND_COUNT, **settings):
    settings = {"quantizer": "none", "trace": True} | settings
    return ftql.simulate(game, learner=learner, rounds=rounds, **settings)


def compute_expected_payoffs(table, player, strategies):
    payoffs = np.moveaxis(table[player], player, 0)
    for strategy in reversed([*strategies[:player], *strategies[player + 1 :]]):
        payoffs = payoffs @ strategy
    return payoffs


def to_one_hot(table, profile):
    return [
        np.eye(action_count)[action]
        for action_count, action in zip(table.shape[1:], profile, strict=True)
    ]


def get_strategy_history(result, player):
    """Return the strategies from round 0, with shape (rounds + 1, actions)."""
    assert result.history.rounds.tolist() == list(range(result.config["rounds"] + 1))
    return result.history.strategies[player][0]


def compute_feedback(table, result, player):
    """Return the player's feedback, with shape (rounds, actions)."""
    if result.config["feedback"] == "mixed":
        opponent_strategies = list(
            zip(
                *(get_strategy_history(result, other)[:-1] for other in range(len(table))),
                strict=True,
            )
        )
    else:
        opponent_strategies = [to_one_hot(table, profile) for profile in result.actions]
    return np.array(
        [compute_expected_payoffs(table, player, strategies) for strategies in opponent_strategies]
    )


def compute_losses(table, result, player):
    return (table[player].max() - table[player][*result.actions.T]) / np.ptp(table[player])


def make_initial_strategies(table):
    return [
        np.random.default_rng(action_count).dirichlet([3] * action_count)
        for action_count in table.shape[1:]
    ]


def compute_best_response(payoffs):
    return np.eye(payoffs.shape[-1])[payoffs.argmax(axis=-1)]


def approx_array(expected):
    return pytest.approx(np.array(expected), abs=1e-9)


@both_games
@pytest.mark.parametrize("discount", [1, 0.8])
@pytest.mark.parametrize("temperature", [None, 0.7])
def test_fictitious_play_responds_to_joint_counts(table, discount, temperature):
    rng = np.random.default_rng(3)
    priors = [
        rng.uniform(0.1, 2, table[0].size // action_count) for action_count in table.shape[1:]
    ]
    params = {"discount": discount, "temperature": temperature}
    result = simulate_unquantized(table, "fictitious-play", prior=priors, learner_params=params)
    for player, prior in enumerate(priors):
        payoffs = np.moveaxis(table[player], player, 0)
        counts = prior.reshape(payoffs.shape[1:]).copy()
        expected = []
        for profile in [*result.actions, result.actions[-1]]:
            mean = np.tensordot(payoffs, counts / counts.sum(), counts.ndim)
            expected.append(
                softmax(mean / temperature) if temperature else compute_best_response(mean)
            )
            counts *= discount
            counts[*np.delete(profile, player)] += 1
        assert get_strategy_history(result, player) == approx_array(expected)


@both_games
@pytest.mark.parametrize("discount", [1, 0.8])
@pytest.mark.parametrize("temperature", [None, 0.7])
def test_independent_beliefs_count_each_opponent_separately(table, discount, temperature):
    rng = np.random.default_rng(4)
    players = range(len(table))
    weights = [
        [rng.uniform(0.1, 2, action_count) for action_count in table.shape[1:]] for _ in players
    ]
    priors = [
        np.concatenate(rows[:player] + rows[player + 1 :]) for player, rows in enumerate(weights)
    ]
    params = {"beliefs": "independent", "discount": discount, "temperature": temperature}
    result = simulate_unquantized(table, "fictitious-play", prior=priors, learner_params=params)
    for player, counts in enumerate(weights):
        expected = []
        for profile in [*result.actions, result.actions[-1]]:
            mean = compute_expected_payoffs(table, player, [row / row.sum() for row in counts])
            expected.append(
                softmax(mean / temperature) if temperature else compute_best_response(mean)
            )
            observed = to_one_hot(table, profile)
            counts = [discount * counts[other] + observed[other] for other in players]
        assert get_strategy_history(result, player) == approx_array(expected)


def test_fictitious_play_reaches_the_value_of_a_zero_sum_game():
    payoffs = np.random.default_rng(5).uniform(-1, 1, (6, 9))
    program = linprog(np.ones(6), A_ub=-(payoffs + 2).T, b_ub=-np.ones(9))
    result = simulate_unquantized([payoffs, -payoffs], "fictitious-play", 1_000_000, trace=False)
    row, column = (frequencies[0] for frequencies in result.frequencies)
    guaranteed_values = [(row @ payoffs).min(), (payoffs @ column).max()]
    assert guaranteed_values == pytest.approx([1 / program.fun - 2] * 2, abs=0.005)


@pytest.mark.parametrize("learner", ["fictitious-play", "best-response"])
@pytest.mark.parametrize(
    ("ties", "first_action", "expected"),
    [
        ("random", 2, [0, 0.5, 0.5]),
        ("lowest", 2, [0, 1, 0]),
        ("keep", 2, [0, 0, 1]),
        ("keep", 0, [0, 0.5, 0.5]),
    ],
)
def test_tie_rules(learner, ties, first_action, expected):
    table = [[[0.1], [0.1 + 0.2], [0.3]], [[0], [0], [0]]]  # equal except for rounding
    init = [np.eye(3)[first_action], [1]]
    result = simulate_unquantized(table, learner, 1, init=init, learner_params={"ties": ties})
    assert result.strategies[0][0] == approx_array(expected)


@both_games
@pytest.mark.parametrize("feedback", ["vector", "mixed"])
@pytest.mark.parametrize("share", [1, 0.3])
def test_best_response_moves_a_share_to_the_best_action(table, feedback, share):
    params = {"share": share}
    result = simulate_unquantized(
        table,
        "best-response",
        init=make_initial_strategies(table),
        feedback=feedback,
        learner_params=params,
    )
    for player, initial_strategy in enumerate(make_initial_strategies(table)):
        expected = [initial_strategy]
        for payoffs in compute_feedback(table, result, player):
            expected.append((1 - share) * expected[-1] + share * compute_best_response(payoffs))
        assert get_strategy_history(result, player) == approx_array(expected)


@pytest.mark.parametrize("learner", ["best-response", "fictitious-play", "regret-matching"])
def test_initial_strategy_is_kept_until_feedback_arrives(learner):
    result = simulate_unquantized(
        "prisoners-dilemma", learner, 1, init="1,0", loss=0.5, replicas=200
    )
    assert np.unique(result.strategies[0], axis=0).tolist() == [[0, 1], [1, 0]]


@both_games
def test_replicator_follows_exponential_weights(table):
    result = simulate_unquantized(
        table, "replicator", init=make_initial_strategies(table), rate=(0.3, 0)
    )
    for player, initial_strategy in enumerate(make_initial_strategies(table)):
        realized_payoffs = compute_feedback(table, result, player).cumsum(axis=0) / np.ptp(
            table[player]
        )
        assert get_strategy_history(result, player)[1:] == approx_array(
            softmax(np.log(initial_strategy) + 0.3 * realized_payoffs, axis=1)
        )


@both_games
@pytest.mark.parametrize("feedback", ["vector", "mixed"])
@pytest.mark.parametrize("regularizer", CHOICE_MAPS)
def test_optimistic_counts_the_last_payoffs_twice(table, feedback, regularizer):
    settings = {"feedback": feedback, "regularizer": regularizer, "rate": (0.4, 0.3)}
    result = simulate_unquantized(
        table, "optimistic", init=make_initial_strategies(table), **settings
    )
    steps = 0.4 / np.arange(1, ROUND_COUNT + 1)[:, None] ** 0.3
    for player, initial_strategy in enumerate(make_initial_strategies(table)):
        gains = steps * compute_feedback(table, result, player) / np.ptp(table[player])
        scores = GRADIENTS[regularizer](initial_strategy) + gains.cumsum(axis=0) + gains
        assert get_strategy_history(result, player)[1:] == approx_array(
            [CHOICE_MAPS[regularizer](row) for row in scores]
        )


@both_games
def test_regret_matching_plays_in_proportion_to_regret(table):
    result = simulate_unquantized(table, "regret-matching", init=make_initial_strategies(table))
    for player, initial_strategy in enumerate(make_initial_strategies(table)):
        realized_payoffs = table[player][*result.actions.T][:, None]
        expected = [initial_strategy]
        for regrets in (
            (compute_feedback(table, result, player) - realized_payoffs).cumsum(axis=0).clip(0)
        ):
            expected.append(regrets / regrets.sum() if regrets.any() else expected[-1])
        assert get_strategy_history(result, player) == approx_array(expected)


@both_games
def test_exp3_follows_its_formula(table):
    result = simulate_unquantized(table, "exp3")
    for player, action_count in enumerate(table.shape[1:]):
        loss_sums = np.zeros(action_count)
        expected = [np.full(action_count, 1 / action_count)]
        for round_number, loss in enumerate(compute_losses(table, result, player), 1):
            action = result.actions[round_number - 1, player]
            loss_sums[action] += loss / expected[-1][action]
            expected.append(
                softmax(
                    -np.sqrt(np.log(action_count) / action_count / (round_number + 1)) * loss_sums
                )
            )
        assert get_strategy_history(result, player) == approx_array(expected)


@both_games
def test_tsallis_inf_follows_its_formula(table):
    result = simulate_unquantized(table, "tsallis-inf", 300)
    for player, action_count in enumerate(table.shape[1:]):
        loss_sums = np.zeros(action_count)
        strategy = np.full(action_count, 1 / action_count)
        for round_number, loss in enumerate(compute_losses(table, result, player), 1):
            action = result.actions[round_number - 1, player]
            baselines = 0.5 * (strategy >= 16 / round_number)
            loss_sums += baselines
            loss_sums[action] += (loss - baselines[action]) / strategy[action]
            strategy = apply_tsallis(
                -loss_sums * 2 / np.sqrt(round_number + 1)
            )  # η/2, with η = 4/√round_number
        assert result.strategies[player][0] == approx_array(strategy)


@pytest.mark.parametrize("learner", LEARNERS)
def test_init_is_the_first_rounds_strategy(learner):
    init = [[0.2, 0.5, 0.3], [0, 0.25, 0, 0.75, 0]]
    settings = {"explore": (0, 0)} if learner == "ftql" else {}
    result = ftql.simulate(
        NON_SQUARE, learner=learner, init=init, rounds=1, replicas=4000, **settings
    )
    for player, initial_strategy in enumerate(init):
        assert get_strategy_history(result, player)[0] == approx_array(initial_strategy)
        assert result.frequencies[player].mean(axis=0) == pytest.approx(initial_strategy, abs=0.03)
        assert np.isfinite(result.strategies[player]).all()


def test_a_fixed_player_teaches_fictitious_play():
    arguments = ["teaching", "--learner", "fixed,fictitious-play"]
    for options in (["--init", "1,0;0.5,0.5"], ["-l", "action=0"]):
        result = invoke_cli_json("simulate", *arguments, *options)
        assert result["strategies"] == [[[1, 0]], [[0, 1]]]
        assert result["mean_payoffs"][0][0] == pytest.approx(3, abs=0.01)


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"prior": "1,2,3"}, "2 weights for player 0"),
        ({"prior": "0,0"}, "zero total weight"),
        ({"prior": "1,2", "learner": "replicator"}, "prior"),
        ({"learner_params": {"beliefs": "joint"}, "feedback": "mixed"}, "need vector feedback"),
        ({"learner_params": {"temperature": 1, "ties": "keep"}}, "no ties"),
        ({"learner": "fixed", "learner_params": {"action": 2}}, "actions are 0 to 1"),
    ],
)
def test_contradictory_settings_are_rejected(settings, reason):
    with pytest.raises(ftql.InputError, match=reason):
        ftql.simulate(**{"learner": "fictitious-play"} | settings)


@pytest.mark.parametrize("learner", LEARNERS)
def test_strategies_stay_finite_at_huge_payoffs(learner):
    for table in (NON_SQUARE * 1e12, NON_SQUARE + 1e12):
        for strategy in ftql.simulate(table, learner=learner, rounds=100, replicas=3).strategies:
            assert (strategy >= 0).all()
            assert strategy.sum(axis=1) == approx_array([1] * 3)
