"""The compiled random streams against the reference and their distributions."""

import numpy as np
import pytest
from scipy import stats

from ftql_compiler.primitives import Words
from ftql_compiler.program import Program, bind_kernel
from ftql_compiler.state import Layout, Rows, State
from ftql_protocol.random_streams import Purpose, derive_stream_keys, draw_gaussian, draw_uniform
from protocol import reference, vectors


class SampleState(State):
    stream_key: Words
    samples: Rows


def write_samples(state: SampleState, start_round: int, round_count: int) -> None:
    state.samples[0] = draw_uniform(state.stream_key, start_round)
    state.samples[1] = draw_gaussian(state.stream_key, start_round)


def draw_samples(replica_count, position, stream=(0, Purpose.NOISE, 0)):
    """Return each replica's uniform sample, and each replica's Gaussian sample."""
    layout = Layout(replica_count, 16)
    keys = derive_stream_keys(*stream, layout)
    state = SampleState(layout, stream_key=keys, samples=layout.allocate_rows(2))
    Program([bind_kernel(write_samples, state)], 1).run(position, 1)
    return state.samples.read().T


@pytest.mark.parametrize("vector", vectors.STREAMS)
def test_uniform_samples_match_the_reference(vector):
    *stream, replica, position = vector
    expected = reference.draw_uniform(reference.derive_stream_key(*stream, replica), position)
    uniform_samples, _ = draw_samples(replica + 1, position, stream)
    assert uniform_samples[replica] == expected


def test_samples_have_their_distributions_and_are_uncorrelated():
    uniform_samples, gaussian_samples = draw_samples(20_000, position=0)
    _, next_gaussian_samples = draw_samples(20_000, position=1)
    assert stats.kstest(uniform_samples, "uniform").pvalue > 0.001
    assert stats.kstest(gaussian_samples, "norm").pvalue > 0.001
    assert abs(np.corrcoef(gaussian_samples, next_gaussian_samples)[0, 1]) < 0.03
