"""Games from a user's own Python."""

import itertools
import pickle
import sys

import numpy as np
import pytest

from ftql_games.errors import GameError, PayoffError
from ftql_games.function import from_function
from ftql_games.kernel import Query
from ftql_games.load import load_game
from ftql_games.wireless.channels import ChannelGame

LARGE_ACTIONS = [3] * 12
ZERO_PROFILE = np.zeros((12, 1))
MODULE_SOURCE = """
import numpy as np
from ftql_games.table import TableGame

def compute_payoffs(profile):
    return profile[0], 10 * profile[1]

def compute_with_attribute(profile):
    return profile
compute_with_attribute.actions = np.array([2, 2, 2])

array = np.ones((2, 3, 4))
game = TableGame(array, "mine")
text = "hello"
"""


def compute_shared_payoffs(profile):
    return [1 / profile.count(action) for action in profile]


@pytest.fixture
def module_directory(tmp_path, monkeypatch):
    (tmp_path / "user_games.py").write_text(MODULE_SOURCE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield tmp_path
    sys.modules.pop("user_games", None)


def test_working_directory_is_last_on_import_path(module_directory):
    game = load_game("user_games:compute_payoffs", {"actions": "2,3"})
    assert game.table[:, 1, 2].tolist() == [1, 20]
    assert sys.path[-1] == str(module_directory)
    assert load_game("user_games:compute_with_attribute").actions == (2, 2, 2)
    assert load_game("user_games:array").actions == (3, 4)
    assert load_game("user_games:game").title == "mine"


@pytest.mark.parametrize(
    ("source", "params", "message"),
    [
        ("user_games:compute_payoffs", {}, "game_params.actions="),
        ("user_games:compute_payoffs", {"actions": "2,2", "bounds": "1,0"}, "bounds"),
        ("user_games:absent", {}, "absent"),
        ("user_games.py:compute_payoffs", {}, "not a file"),
        ("user_games:text", {}, "not a str"),
        ("user_games:array", {"actions": "3,4"}, "neither actions nor bounds"),
    ],
)
def test_invalid_import_path_or_parameter_is_rejected(module_directory, source, params, message):
    with pytest.raises(GameError, match=message):
        load_game(source, params)


def test_large_game_matches_compiled_equivalent():
    game = from_function(compute_shared_payoffs, LARGE_ACTIONS)
    compiled_game = ChannelGame(12, np.ones(3))
    rng = np.random.default_rng(0)
    profiles = rng.integers(3, size=(12, 5))
    strategies = np.vstack([rng.dirichlet(np.ones(3), 2).T for _ in LARGE_ACTIONS])
    assert np.array_equal(game.compute_payoffs(profiles), compiled_game.compute_payoffs(profiles))
    assert np.array_equal(
        game.compute_deviations(profiles), compiled_game.compute_deviations(profiles)
    )
    assert np.array_equal(game.get_bounds(), compiled_game.get_bounds())
    estimate = game.compute_expected_payoffs(strategies)
    assert np.abs(estimate - compiled_game.compute_expected_payoffs(strategies)).max() < 0.04
    assert np.array_equal(game.compute_expected_payoffs(strategies[:, 1:]), estimate[:, 1:])
    assert not game.exact_expectation
    with pytest.raises(GameError, match="feedback=vector"):
        game.get_kernel(Query.EXPECTED)


def test_fingerprint_survives_pickling_and_depends_on_payoffs():
    game = from_function(compute_shared_payoffs, LARGE_ACTIONS, bounds=(0, 2))
    game.compute_payoffs(ZERO_PROFILE)
    copy = pickle.loads(pickle.dumps(game))
    assert copy.get_bounds().tolist() == [[0, 2]] * 12
    assert (
        copy.compute_fingerprint()
        == game.compute_fingerprint()
        != from_function(list, LARGE_ACTIONS).compute_fingerprint()
    )


@pytest.mark.parametrize("result", [None, 1.0, [1] * 11, [np.nan] * 12, ["1"] * 12, [1j] * 12])
def test_invalid_result_error_names_profile(result):
    with pytest.raises(PayoffError, match=r"profile \(\d, \d, .* returned"):
        from_function(lambda profile: result, LARGE_ACTIONS).compute_payoffs(ZERO_PROFILE)


def test_exception_error_names_cause_and_profile():
    with pytest.raises(PayoffError, match=r"\(1, 0\).*ZeroDivisionError"):
        from_function(lambda profile: [1 / (1 - profile[0])] * 2, [2, 2])


def test_keyboard_interrupt_propagates():
    def raise_interrupt(profile):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        from_function(raise_interrupt, LARGE_ACTIONS).compute_payoffs(ZERO_PROFILE)


@pytest.mark.parametrize("actions", [[2, 2], LARGE_ACTIONS])
def test_random_function_is_rejected(actions):
    rng = np.random.default_rng(0)
    with pytest.raises(GameError, match=r"is random or keeps state.*`noise`.*environment"):
        from_function(lambda profile: rng.integers(2, size=len(profile)), actions)


def test_function_random_in_one_profile_is_rejected():
    rng = np.random.default_rng(0)

    def compute_payoffs(profile):
        return [rng.integers(2) if profile == (1, 0) else 0, 0]

    with pytest.raises(GameError, match=r"at profile \(1, 0\) it paid player 0"):
        from_function(compute_payoffs, [2, 2])


@pytest.mark.parametrize("actions", [[2, 2], LARGE_ACTIONS])
def test_stateful_function_is_rejected(actions):
    call_counter = itertools.count()
    with pytest.raises(GameError, match="keeps state"):
        from_function(lambda profile: [next(call_counter) > 20] * len(profile), actions)


def test_rounding_differences_between_calls_are_accepted():
    payoffs = itertools.cycle([0.1 + 0.2, 0.3, 0.3])
    assert from_function(lambda profile: [next(payoffs)], [2]).table == pytest.approx(0.3)
