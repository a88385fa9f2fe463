"""Settings are declared once, and an invalid or unused one is rejected with its name."""

import inspect

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ftql
from ftql.config.agent_overrides import parse_agent_overrides
from ftql.config.experiment import resolve_experiment
from ftql.config.keywords import AgentKeywords, SettingsKeywords
from ftql.config.quantizers import MIN_SPAN
from ftql.config.reference import format_reference
from ftql.config.settings import AGENT_SETTINGS, SETTINGS, TABLE_SETTINGS
from ftql.config.sources import merge_settings, read_config
from ftql_protocol.messages import AgentOverrides
from helpers.paths import ROOT

SCALAR_SETTINGS = [name for name in SETTINGS if name not in TABLE_SETTINGS]
ROW_PAYOFFS = np.array([[3, 0], [5, 1]])
DILEMMA = np.array([ROW_PAYOFFS, ROW_PAYOFFS.T])


def test_typed_keywords_match_settings():
    assert SettingsKeywords.__optional_keys__ == SETTINGS.keys() - {"game"}
    assert AgentKeywords.__optional_keys__ == set(AGENT_SETTINGS)


@pytest.mark.parametrize("function_name", ["simulate", "run", "agent", "analyze"])
def test_docstring_documents_every_parameter(function_name):
    function = getattr(ftql, function_name)
    for name in inspect.signature(function).parameters:
        assert f"{name}: " in function.__doc__


def test_options_reference_is_current():
    hint = "run `python -m ftql.config.reference > docs/options.md`"
    assert (ROOT / "docs/options.md").read_text() == format_reference(), hint


@pytest.mark.parametrize("name", SCALAR_SETTINGS)
@pytest.mark.parametrize(
    "value", ["", "-1", "1e999", "nan", "9" * 200, "nonsense", ",", "1,-1,1,1"]
)
def test_invalid_value_error_names_setting(name, value):
    with pytest.raises((ftql.InputError, ftql.GameError), match=name) as caught:
        resolve_experiment(None, {name: value})
    assert "--" not in str(caught.value)


def test_input_error_records_parameter():
    with pytest.raises(ftql.FtqlError, match="`rounds` must be an integer") as caught:
        ftql.simulate(rounds=0)
    assert caught.value.parameter == "rounds"


@pytest.mark.parametrize(
    ("raw_settings", "message"),
    [
        ({"bits": 2, "step": 1}, "`bits` and `step` each set"),
        ({"bits": 2, "quantizer": "none"}, "remove `bits`"),
        ({"bits": "1,2,3"}, "3 values for 2 players"),
        ({"bits": 64}, "use `quantizer=none`"),
        ({"step": 1, "quantizer": "adaptive"}, "use `bits`"),
        ({"step": 1e-12}, "`step` is too small"),
        ({"levels": "1,1,2"}, "strictly increasing"),
        ({"levels": "1,2", "range": "0,3"}, "remove `range`"),
        ({"levels": "1,2", "quantizer": "dither"}, "nearest"),
        ({"range": "3,1"}, "LO below HI"),
        ({"burst": 5}, "requires a `loss`"),
        ({"loss": 1}, "below 1"),
        ({"flip": 0.6}, "at most 0.5"),
        ({"matching": "single"}, "`population`"),
        ({"init": "0.5,0.6"}, "sum to 1"),
        ({"prior": "1,1"}, "fictitious-play"),
        ({"rate": "0,1"}, "above 0"),
        ({"learner": "exp3", "explore": "0.1,0"}, "no parameter 'explore'"),
        ({"learner": "exp3", "feedback": "vector"}, "`feedback=bandit`"),
        ({"learner": "fictitous-play"}, "did you mean 'fictitious-play'"),
        ({"learner": "absent_module:Learner"}, "cannot import absent_module:Learner"),
        ({"learner_params": {"rat": "1,0"}}, "did you mean 'rate'"),
        ({"learner_params": {"7:rate": "1,0"}}, "no player '7'"),
        ({"learner_params": {"rate": "1,0"}, "rate": "2,0"}, "not both"),
        ({"learner_params": {"0:rate": "1,0", "00:rate": "2,0"}}, "no player '00'"),
        ({"learner_params": {"0:rate": "1,0", "1:rate": "1,0"}, "rate": "2,0"}, "its own rate"),
        ({"learner": "builtins:int", "learner_params": {"a": 1}}, "the methods"),
        ({"quantizer": "none,dither", "bits": "3,2"}, "must be 64"),
        ({"learner": "ftql,exp3", "regularizer": "entropy,tsallis"}, "player 1 would not use"),
        (
            {"regularizer": "entropy,tsallis", "learner_params": {"0:regularizer": "tsallis"}},
            "player 0",
        ),
        ({"learner": "fictitious-play,exp3", "prior": "1,2;3,4"}, "leave its row"),
        ({"learner": "fictitious-play", "prior": ";"}, "`prior` is empty"),
        ({"learner": "fictitious-play", "prior": "1,2,3"}, "requires 2 weights"),
        ({"learner": "fictitious-play", "prior": "0,0"}, "zero total weight"),
        ({"range": "1,1.000000000000001"}, "too narrow"),
        ({"rate": "1e-320,0"}, "1e-100"),
        ({"deadline": 5}, "`deadline`"),
        ({"replicas": 10**6, "batch": 1000}, "reduce `replicas`"),
        ({"rounds": 10**9, "trace": True}, "reduce `rounds`"),
        ({"round": 5}, "did you mean 'rounds'"),
    ],
)
def test_conflicting_settings_are_rejected(raw_settings, message):
    with pytest.raises(ftql.InputError, match=message) as caught:
        ftql.simulate("chicken", **raw_settings)
    assert "--" not in str(caught.value)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.sampled_from(SCALAR_SETTINGS), st.text("019.,;:-e nx", max_size=8))
def test_arbitrary_text_is_played_or_rejected(name, text):
    if name in ("rounds", "replicas", "population"):
        text = text[:2]
    try:
        result = ftql.simulate(**{"rounds": 3, name: text})
    except (ftql.InputError, ftql.GameError) as error:
        assert "\n" not in str(error)
    else:
        assert result.strategies[0].sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize(
    ("step", "expected_range", "expected_bits"),
    [(1, [99, 101], 2), (2, [98, 102], 2), (0.1, [99.1, 100.9], 5)],
)
def test_step_widens_range_and_sets_bits(step, expected_range, expected_bits):
    result = ftql.simulate("paper-example-1", step=step, rounds=1)
    assert result.config["range"] == expected_range
    assert result.bits == [expected_bits, expected_bits]


@pytest.mark.parametrize(("noise", "expected"), [("uniform:1", [-1, 6]), ("gaussian:1", [-4, 9])])
def test_default_range_covers_noise(noise, expected):
    assert ftql.simulate("prisoners-dilemma", noise=noise, rounds=1).config["range"] == expected


@pytest.mark.parametrize("payoffs", [DILEMMA * 1e-121, DILEMMA * 1e-250, DILEMMA + 1e15])
def test_payoff_span_below_limit_is_rejected(payoffs):
    with pytest.raises(ftql.InputError, match=r"player 0's payoffs.*rescale"):
        ftql.simulate(payoffs)


@pytest.mark.parametrize("payoffs", [DILEMMA * MIN_SPAN, DILEMMA + 4e14])
def test_payoff_span_at_limit_is_learned(payoffs):
    result = ftql.simulate(payoffs, rounds=3000, replicas=8)
    for strategies in result.strategies:
        assert strategies[:, 1].min() > 0.9


def test_payoffs_that_differ_by_rounding_count_as_constant():
    payoffs = [[[0.3, 0.1 + 0.2], [0.3, 0.3]], ROW_PAYOFFS.T]
    quantizer = resolve_experiment(payoffs, {}).player_configs[0].quantizer
    assert (quantizer.low, quantizer.high) == pytest.approx((-0.2, 0.8))


@pytest.mark.parametrize(
    "raw_settings",
    [
        {"learner": "exp3", "preset": "paper"},
        {"learner": "exp3,fictitious-play", "prior": ";1,2"},
        {"quantizer": "none,dither", "learner_params": {"1:regularizer": "tsallis"}},
    ],
)
def test_exported_config_repeats_run(raw_settings):
    result = ftql.simulate(rounds=20, **raw_settings)
    assert ftql.simulate(**result.config).digest == result.digest


def test_agent_shortcuts_become_learner_params():
    overrides, *_ = parse_agent_overrides({"bits": "3", "learner": "FTQL", "rate": "2,0.5"})
    assert overrides == AgentOverrides(bits=3, learner="ftql", params={"rate": (2, 0.5)})


@pytest.mark.parametrize(
    ("raw_settings", "message"),
    [
        ({"rounds": 5}, "`rounds` is a coordinator setting"),
        ({"bits": "1,2"}, "one value for `bits`"),
        ({"bits": 40}, "1 to 32"),
        ({"learner": "exp3", "explore": "0.1,0"}, "no parameter 'explore'"),
    ],
)
def test_invalid_agent_override_is_rejected(raw_settings, message):
    with pytest.raises(ftql.InputError, match=message):
        parse_agent_overrides(raw_settings)


@pytest.mark.parametrize(
    ("base", "overrides"),
    [
        ({"rate": "1,0"}, {"learner_params": {"rate": "2,0"}}),
        ({"learner_params": {"rate": "1,0"}}, {"rate": "2,0"}),
        ({"learner_params": {"0:ties": "keep"}}, {"learner_params": {"ties": "lowest"}}),
        ({"quantizer": "adaptive", "bits": 1}, {"quantizer": "none"}),
        ({"quantizer": "none", "bits": 64}, {"bits": "2"}),
        ({"quantizer": "none", "bits": 64}, {"quantizer": "dither"}),
    ],
)
def test_override_replaces_alternative_settings(base, overrides):
    assert merge_settings(base, overrides) == overrides


def test_tables_merge_by_key():
    base = {"game_params": {"devices": 3, "channels": 2}, "seed": 1}
    merged = merge_settings(base, {"game_params": {"devices": 5}})
    assert merged == {"game_params": {"devices": 5, "channels": 2}, "seed": 1}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("bits = ", "not TOML"),
        ("", "contains no settings"),
        ("version = 3", "version 3"),
        ("bits = 1\nBits = 2", "twice"),
    ],
)
def test_config_file_error_names_file(text, message, tmp_path):
    path = tmp_path / "invalid.toml"
    path.write_text(text)
    with pytest.raises(ftql.InputError, match=f"invalid.toml.*{message}"):
        read_config(path)
