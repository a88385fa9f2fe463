"""What the terminal summaries and the reports' conclusions say."""

import numpy as np
import pytest
from msgspec import structs

import ftql
from ftql.api.reports import build_page
from ftql.evaluation.result import StrategyHistory
from ftql.reports.text.formatting import format_top_actions
from ftql.reports.text.plan_summary import build_plan_summary
from ftql.reports.text.run_summary import build_run_summary
from ftql.reports.text.sweep_summary import build_sweep_summary
from helpers.cli import invoke_cli
from helpers.paths import FIXTURES
from helpers.reports import get_charts, make_sweep


def get_summary_rows(run):
    """Return the labelled rows of a run's summary."""
    return dict(build_run_summary(run)[-1].rows)


def get_columns(table):
    return dict(zip(table.header, zip(*table.rows, strict=True), strict=True))


def test_default_summary_reports_convergence_and_traffic():
    output = invoke_cli("simulate").stdout
    assert "settled on a Nash equilibrium" in output
    assert output.count("opera") == 2 or output.count("football") == 2
    # Two players receive 10,000 one-bit codes each, in 3-byte frames.
    assert "20,000 bits, 1.6% of the 1,280,000" in output
    assert "would be 60,000 bytes down" in output


def test_summary_and_report_lead_with_played_nash_conv():
    # Both players always cooperate, and each would gain 5 - 3 by defecting.
    payoffs = [[[3, 0], [5, 1]], [[3, 5], [0, 1]]]
    run = ftql.simulate(payoffs, learner="fixed", learner_params={"action": 0}, rounds=50)
    label, value = build_run_summary(run)[-1].rows[0]
    assert (label, value.split()[0]) == ("Played NashConv", "4")
    assert next(iter(build_page(run).key_figures.items())) == ("Played NashConv", "4")


def test_summary_states_whether_the_theorem_covers_the_run():
    command = ("simulate", "prisoners-dilemma", "--rounds", 100)
    assert "does not cover" in invoke_cli(*command).stdout
    covered = invoke_cli(*command, "--preset", "paper", "--bits", 5).stdout
    assert "preset paper" in covered
    assert "covers this run" in covered
    assert "not below d*/3" in invoke_cli(*command, "--preset", "paper", "--bits", 4).stdout


def test_trace_is_run_length_encoded():
    options = ["--learner", "fictitious-play", "--quantizer", "none", "--prior", "1.5,2;2,1.5"]
    output = invoke_cli("simulate", "matching-pennies", *options, "--rounds", 4, "--trace").stdout
    assert "(T, T) (T, H)×2 (H, H)\n" in output


@pytest.mark.parametrize(
    ("game_params", "round_count", "expected"),
    [
        ({"devices": 200, "channels": 10}, 1, "nothing has been learned"),
        ({"devices": 60, "channels": 4, "collisions": True}, 300, "nearly every transmission"),
    ],
)
def test_degenerate_run_is_flagged(game_params, round_count, expected):
    run = ftql.simulate("channels", game_params=game_params, rounds=round_count)
    assert expected in " ".join(get_summary_rows(run).values())
    assert expected in build_page(run).conclusion


def test_collision_free_run_has_no_warning():
    game_params = {"devices": 2, "channels": 2, "collisions": True}
    run = ftql.simulate(
        "channels", game_params=game_params, learner="fixed", init=[[1, 0], [0, 1]], rounds=20
    )
    rows = get_summary_rows(run)
    assert rows["Collisions"] == "0.0% of transmissions"
    assert "Warning" not in rows


def test_unreported_player_is_named_and_has_no_strategy():
    run = structs.replace(ftql.simulate("chicken", rounds=20), unreported_players=[1])
    _, player_table, _ = build_run_summary(run)
    assert get_columns(player_table)["Final strategy"][1] == "not reported"
    assert get_summary_rows(run)["Warning"].startswith("player 1 (column) never reported")
    assert "player 1 (column) never reported" in build_page(run).conclusion


def test_run_without_equilibrium_measures_omits_them():
    run = ftql.simulate("chicken", rounds=20, replicas=3)
    measures = ["converged", "stable", "verdict", "verdicts", "verdict_reason", "theorem"]
    measures += ["nash_conv", "frequency_nash_conv", "played_nash_conv", "efficiency"]
    history = StrategyHistory(run.history.rounds, run.history.strategies)
    run = structs.replace(run, history=history, curves={}, **dict.fromkeys(measures))
    assert not {"Verdict", "Stable", "NashConv", "Played NashConv"} & get_summary_rows(run).keys()
    assert list(build_page(run).key_figures) == ["Feedback bits per replica", "Mean payoff"]
    assert list(get_charts(run)) == ["strategy-0", "strategy-1", "phase", "traffic"]
    assert len(run.plot().axes) == 2


def test_results_of_release_0_1_are_summarized_without_played_nash_conv():
    run = ftql.Result.load(FIXTURES / "networked-run-v1")
    assert next(iter(get_summary_rows(run))) == "Verdict"
    assert build_page(run).subtitle.startswith("Played over sockets")
    sweep = ftql.Sweep.load(FIXTURES / "sweep-v1")
    assert "Played NashConv" not in build_sweep_summary(sweep)[1].header
    assert "nashconv-played" not in get_charts(sweep)
    plan = ftql.Plan.load(FIXTURES / "plan-v1")
    assert len(build_plan_summary(plan)[1].rows) >= len(plan.widths) > 0


def test_counts_of_one_are_singular():
    run = structs.replace(ftql.simulate(rounds=1), saturated=[1, 0], dropped_frames=2)
    rows = get_summary_rows(run)
    assert rows["Saturated"].startswith("1 payoff exceeded")
    assert rows["Dropped"] == "2 malformed or stale frames"


@pytest.mark.parametrize(
    ("probabilities", "expected"),
    [
        ([0.05, 0.95], "1 (95.0%)"),
        ([0.3, 0.65, 0.05], "1 (65.0%), 0 (30.0%)"),
        ([0.2] * 5, "0 (20.0%), 1 (20.0%), 2 (20.0%), ..."),
    ],
)
def test_top_actions_cover_most_of_the_probability(probabilities, expected):
    assert format_top_actions(np.array(probabilities)) == expected


def test_sweep_summary_pools_seeds():
    axes = {"seed": list(range(100)), "learner": ["a", "b"]}
    _, table, *notes = build_sweep_summary(make_sweep(axes, [0, 1, 1, 1] * 50, replica_count=1))
    assert [row[:4] for row in table.rows] == [
        ["a", "1", "50%", "40.4% to 59.6%"],
        ["b", "0.5", "100%", "96.3% to 100%"],
    ]
    assert table.header[1] == "Played NashConv"
    assert notes == ["Each row pools the replicas of 100 seeds."]


def test_sweep_over_seeds_lists_them_after_their_total():
    columns = get_columns(build_sweep_summary(make_sweep({"seed": [7, 8]}, [0, 1]))[1])
    assert columns["seed"] == ("all", "7", "8")
    assert columns["Stable"] == ("50%", "0%", "100%")


def test_sweep_conclusion_counts_ties_and_rounds_labels():
    sweep = make_sweep({"loss": np.linspace(0, 0.3, 4).tolist()}, [0, 1, 1, 1])
    assert build_page(sweep).conclusion == (
        "Played NashConv ranged from 0.5 (loss = 0.1, and 2 other settings) to 1.5 (loss = 0)."
        " The fraction of stable replicas ranged from 0% (loss = 0)"
        " to 100% (loss = 0.1, and 2 other settings)."
    )


def test_learners_are_compared_by_their_play_and_their_bits():
    vary = {"learner": ["ftql", "fictitious-play"]}
    sweep = ftql.sweep("matching-pennies", vary, rounds=100, jobs=1)
    expected = [cell.played_nash_conv for cell in sweep.cells]
    columns = get_columns(build_sweep_summary(sweep)[1])
    assert columns["Bits per replica"] == ("200", "400")  # one code per round, or one per action
    assert columns["Played NashConv"] == tuple(f"{value:.3g}" for value in expected)
    assert sweep.plot().axes[0].lines[0].get_ydata().tolist() == expected


def test_every_subtitle_states_the_link_conditions():
    settings = {"loss": 0.07, "burst": 5, "flip": 0.001, "noise": "uniform:1", "rounds": 20}
    expected = (
        " · noise uniform:1 · 7% of payoffs lost · loss bursts of mean length 5"
        " · 0.1% of bits flipped"
    )
    for result in (
        ftql.simulate("chicken", **settings),
        ftql.sweep("chicken", {"bits": [1]}, jobs=1, **settings),
        ftql.plan("chicken", max_bits=1, **settings),
    ):
        assert build_page(result).subtitle.endswith(expected)


@pytest.mark.parametrize(("replica_count", "is_uncertain"), [(10, True), (200, False)])
def test_plan_report_includes_uncertainty_note(replica_count, is_uncertain):
    # All replicas are stable, and Wilson's lower bound n / (n + 3.84) exceeds 95% from n = 73.
    settings = {"learner": "fixed", "learner_params": {"action": 1}, "rounds": 5}
    plan = ftql.plan("prisoners-dilemma", replicas=replica_count, **settings)
    assert ("more --replicas may change this" in build_page(plan).conclusion) == is_uncertain
