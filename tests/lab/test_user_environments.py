"""Users' environment classes and PettingZoo environments, in one process."""

from types import SimpleNamespace

import numpy as np
import pytest

import ftql
from helpers.environments import CountingEnvironment, read_calls

TABLE = np.random.default_rng(3).random((2, 2, 3))


class TableEnvironment:
    actions = (2, 3)

    def reset(self, rng):
        pass

    def step(self, round_index, actions):
        return TABLE[:, *actions]


def build_environment(**members):
    return type("Broken", (TableEnvironment,), members)


class Countdown:
    """PettingZoo's parallel API. Action 6 pays 1; "early" ends after 2 steps, "late" after 4."""

    metadata = {"name": "countdown"}

    def __init__(self):
        self.possible_agents = ["early", "late"]
        self.space = SimpleNamespace(n=2, start=5, shape=())
        self.seeds = []

    def action_space(self, agent):
        return self.space

    def reset(self, seed=None, options=None):
        self.seeds.append(seed)
        self.agents = list(self.possible_agents)
        self.remaining_steps = {"early": 2, "late": 4}
        return dict.fromkeys(self.agents, 5), {agent: {} for agent in self.agents}

    def step(self, actions):
        assert list(actions) == self.agents
        rewards = {agent: float(action == 6) for agent, action in actions.items()}
        for agent in actions:
            self.remaining_steps[agent] -= 1
        terminations = {agent: self.remaining_steps[agent] == 0 for agent in actions}
        self.agents = [agent for agent in actions if not terminations[agent]]
        infos = {agent: {} for agent in actions}
        return (
            dict.fromkeys(actions, 5),
            rewards,
            terminations,
            dict.fromkeys(actions, False),
            infos,
        )


@pytest.mark.parametrize("settings", [{}, {"replicas": 19, "batch": 7}])
def test_environment_plays_like_the_table_that_it_wraps(settings):
    settings = settings | {"rounds": 60, "range": (0, 1), "noise": "uniform:0.1", "loss": 0.1}
    result = ftql.simulate(TableEnvironment, **settings)
    assert result.digest == ftql.simulate(TABLE, **settings).digest


@pytest.mark.parametrize("settings", [{}, {"batch": 7}, {"activity": 0.2}, {"bits": 0.5}])
def test_step_is_called_once_a_round_in_order(tmp_path, settings):
    log_path = tmp_path / "calls"
    ftql.simulate(CountingEnvironment, game_params={"log": log_path}, rounds=50, **settings)
    assert read_calls(log_path) == ["reset", *range(50)]


def test_each_cell_of_a_sweep_is_one_run(tmp_path):
    log_path = tmp_path / "calls"
    sweep = ftql.sweep(
        CountingEnvironment,
        game_params={"log": log_path},
        vary={"bits": [1, 2]},
        rounds=9,
        replicas=1,
    )
    assert read_calls(log_path) == ["reset", *range(9)] * 2
    assert [cell.nash_conv for cell in sweep.cells] == [None, None]


def test_inactive_players_have_the_action_minus_one():
    profiles = []

    def step(self, round_index, actions):
        profiles.append(actions)
        return [np.nan if action < 0 else 1 for action in actions]

    result = ftql.simulate(build_environment(step=step), rounds=10, events=["4:leave=1"])
    assert [profile[1] == -1 for profile in profiles] == [False] * 4 + [True] * 6
    assert result.mean_payoffs.tolist() == [[1], [1]]


def test_replicas_have_their_own_instances_and_generators():
    samples = []
    closed_instances = []
    environment = build_environment(
        reset=lambda self, rng: samples.append(rng.random()),
        close=lambda self: closed_instances.append(self),
    )
    ftql.simulate(environment, rounds=3, replicas=5)
    ftql.simulate(environment, rounds=3, replicas=2)
    assert len(set(samples)) == 5
    assert samples[5:] == samples[:2]
    assert len(set(closed_instances)) == 7


def test_equilibrium_fields_are_null_and_the_result_reports(tmp_path):
    ftql.simulate(TableEnvironment, rounds=30, out=tmp_path)
    result = ftql.Result.load(tmp_path)
    assert (result.converged, result.nash_conv, result.played_nash_conv) == (None, None, None)
    assert (result.verdict, result.efficiency) == (None, None)
    assert "TableEnvironment" in ftql.report(tmp_path).read_text()


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"step": lambda *_: [1, 1, 1]}, r"step\(\) must return .* shape \(2,\), not shape \(3,\)"),
        ({"step": lambda *_: None}, "round 0: step.* not None"),
        ({"step": lambda *_: [0, np.nan]}, "player 1 the reward nan; expected a finite"),
        ({"step": lambda *_: 1 / 0}, r"step\(\) in round 0 raised ZeroDivisionError.* line \d+"),
        ({"reset": lambda self: None}, r"reset\(\) raised TypeError"),
        ({"step": None}, "no method step"),
        ({"actions": None}, "needs each player's action count"),
        ({"actions": (2, 0)}, "actions must be"),
        ({"bounds": (1, 0)}, "bounds must be a finite minimum and maximum"),
        ({"bounds": (0, np.inf)}, "bounds must be"),
        ({"__init__": lambda self, port: None}, "missing a required argument: 'port'"),
    ],
)
def test_mistakes_in_the_class_are_named(members, message):
    with pytest.raises(ftql.FtqlError, match=message):
        ftql.simulate(build_environment(**members), rounds=5)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"feedback": "vector"}, "feedback=bandit"),
        ({"measures": True}, "remove `measures`"),
        ({"population": 2}, "remove `population`"),
        ({"replicas": 2}, "pass the class"),
        ({"events": ["1:size=3"]}, "cannot change size"),
    ],
)
def test_settings_that_need_a_game_are_rejected(settings, message):
    with pytest.raises(ftql.InputError, match=message):
        ftql.simulate(TableEnvironment(), rounds=5, **settings)


def test_environment_cannot_be_analyzed():
    with pytest.raises(ftql.GameError, match="played, but not analyzed"):
        ftql.analyze(TableEnvironment)


def test_check_environment_finds_false_declarations():
    ftql.check_environment(build_environment(replayable=True))
    with pytest.raises(ftql.RunError, match="outside its bounds"):
        ftql.check_environment(build_environment(bounds=(0, 0.01)))
    unseeded = build_environment(replayable=True, step=lambda *_: np.random.default_rng().random(2))
    with pytest.raises(ftql.RunError, match="two runs with one seed differ"):
        ftql.check_environment(unseeded)


def test_pettingzoo_episodes_restart_and_ended_agents_earn_zero():
    environment = Countdown()
    result = ftql.simulate(environment, rounds=400)
    assert len(set(environment.seeds)) == 100
    assert result.game.player_names == ["early", "late"]
    assert result.mean_payoffs[:, 0] == pytest.approx([0.5, 1], abs=0.1)


def test_pettingzoo_class_factory_and_instance_play_alike():
    games = (Countdown, lambda: Countdown(), Countdown())
    results = [ftql.simulate(game, rounds=40, replicas=3) for game in games]
    assert results[0].digest == results[1].digest == results[2].digest


def test_unsupported_pettingzoo_environments_are_rejected():
    turn_based = Countdown()
    turn_based.agent_iter = iter
    with pytest.raises(ftql.GameError, match="turn-based"):
        ftql.simulate(turn_based)
    continuous = Countdown()
    continuous.space = SimpleNamespace(shape=(1,))
    with pytest.raises(ftql.GameError, match="must be Discrete"):
        ftql.simulate(continuous)


def test_reward_of_an_inactive_player_may_be_none():
    class Testbed:
        actions = (2, 2)

        def reset(self, rng):
            pass

        def step(self, round_index, actions):
            return [None if action < 0 else 0.5 for action in actions]

    result = ftql.simulate(Testbed, activity=0.5, rounds=40)
    assert result.mean_payoffs.tolist() == [[0.5], [0.5]]


def test_instance_is_closed_when_its_step_fails():
    calls = []

    class Testbed:
        actions = (2, 2)

        def reset(self, rng):
            pass

        def step(self, round_index, actions):
            raise OSError("the radio is unplugged")

        def close(self):
            calls.append("close")

    with pytest.raises(ftql.PayoffError, match="unplugged"):
        ftql.simulate(Testbed, rounds=40)
    assert calls == ["close"]


@pytest.mark.parametrize(("scale", "shift"), [(10, 0), (1e6, 0), (1, -90), (1e-3, 0)])
def test_default_learner_needs_no_bounds(scale, shift):
    def step(self, round_index, actions):
        return [scale * action + shift for action in actions]

    result = ftql.simulate(build_environment(actions=(3, 3), step=step), rounds=2000)
    for frequencies in result.recent_frequencies:
        assert frequencies[0, 2] > 0.9


@pytest.mark.parametrize("settings", [{"learner": "exp3"}, {"quantizer": "nearest"}, {"flip": 0.1}])
def test_reward_outside_assumed_bounds_is_an_error_where_the_range_matters(settings):
    with pytest.raises(ftql.PayoffError, match="outside the default bounds, 0 to 1"):
        ftql.simulate(build_environment(step=lambda *_: [0, 5]), rounds=5, **settings)
