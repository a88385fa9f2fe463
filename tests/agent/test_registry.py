"""The learner descriptors: their stored names, capabilities and import cost."""

import subprocess
import sys

import pytest

from ftql_agent.learners.registry import LEARNERS, get_learner
from ftql_protocol.errors import InputError
from helpers.player_harness import PlayerHarness

STORED_PARAMETERS = {
    "ftql": {"regularizer", "baseline", "rate", "explore"},
    "tsallis-inf": {"rate"},
    "exp3": {"rate"},
    "thompson": {"discount"},
    "kl-ucb": {"discount"},
    "fictitious-play": {"beliefs", "discount", "temperature", "ties"},
    "best-response": {"share", "ties"},
    "replicator": {"rate"},
    "optimistic": {"regularizer", "rate"},
    "regret-matching": set(),
    "fixed": {"action"},
}


@pytest.mark.parametrize("name", STORED_PARAMETERS)
def test_stored_learner_and_parameter_names_are_kept(name):
    assert STORED_PARAMETERS[name] <= set(LEARNERS[name].parameter_type.__struct_encode_fields__)


def test_paper_preset_resolves_to_algorithm_one():
    learner = LEARNERS["ftql"]
    resolved = learner.resolve(learner.presets["paper"], None)
    assert resolved.feedback == "bandit"
    assert (resolved.params["rate"], resolved.params["explore"]) == ([1, 0.8], [1, 0.25])
    assert learner.matches_preset("paper", resolved.params)
    assert not learner.matches_preset("paper", learner.resolve({}, None).params)
    assert not LEARNERS["exp3"].matches_preset("paper", {})


def test_independent_beliefs_resolve_to_exact_mixed_feedback():
    params = {"beliefs": "independent", "discount": 0.5}
    resolved = LEARNERS["fictitious-play"].resolve(params, None)
    assert (resolved.feedback, resolved.belief_discount) == ("mixed", 0.5)
    assert resolved.requires_exact_payoffs


@pytest.mark.parametrize(
    ("name", "feedback"),
    [
        (name, feedback)
        for name, learner in LEARNERS.items()
        for feedback in ("bandit", "vector", "mixed")
        if feedback not in learner.feedbacks
    ],
)
def test_unsupported_feedback_is_rejected_with_the_reason(name, feedback):
    with pytest.raises(InputError, match=f"{name} cannot use {feedback} feedback, since"):
        LEARNERS[name].resolve({}, feedback)


def test_class_name_from_the_wire_is_never_imported():
    assert get_learner("this:Learner").resolve({"gain": 2}, None).params == {"gain": 2}
    with pytest.raises(InputError, match="never imports"):
        PlayerHarness("this:Learner")
    assert "this" not in sys.modules


@pytest.mark.parametrize("params", [{"discount": 1.5}, {"discount": "high"}, {"gain": 1}])
def test_invalid_parameters_from_the_wire_are_rejected(params):
    with pytest.raises(InputError, match="invalid parameters for thompson"):
        PlayerHarness("thompson", params)


def test_registries_and_messages_import_without_numpy():
    program = (
        "import sys, ftql_protocol.messages, ftql_agent.learners.registry\n"
        "sys.exit('numpy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
