"""examples/c/ftql.h against the specification's vectors and reference."""

import json

import numpy as np
import pytest

from helpers.c_example import LOST_CODE, HeaderDriver
from protocol import agent_vectors, vectors


def is_supported(vector):
    config = vector["terms"]
    return config["code"]["quantizer"] == "predictive" and config["batch"] == 1


VECTORS = list(filter(is_supported, json.loads(vectors.PATH.read_text())["learners"]))


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    return HeaderDriver(tmp_path_factory.mktemp("header"))


def check_learner_vector(driver, vector):
    actions, codes, decoded = (
        [frame[key][0] for frame in vector["frames"]] for key in ("actions", "codes", "decoded")
    )
    codes = [LOST_CODE if code is None else code for code in codes]
    output = driver.run_rounds(vector["terms"], actions, codes)
    np.testing.assert_array_equal(output.sampled_actions, actions)
    np.testing.assert_array_equal(output.decoded, np.array(decoded, float))
    assert output.strategy == vector["strategy"]
    assert output.state_size < 1000


def test_header_matches_the_published_vectors(driver):
    assert len(VECTORS) > 1
    for vector in VECTORS:
        check_learner_vector(driver, vector)


@pytest.mark.parametrize("bits", [1, 5, 32])
def test_header_matches_the_reference_in_a_longer_run(driver, bits):
    config = agent_vectors.make_agent_config("predictive", bits, -2.0, 7.0, rounds=5000, seed=bits)
    check_learner_vector(driver, agent_vectors.LearnerRun(config).to_vector())
