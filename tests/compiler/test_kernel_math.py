"""Elementary functions and primitives, compiled at each lane count and interpreted."""

import math
from fractions import Fraction

import numpy as np
import pytest

from ftql_compiler.math import clip, exp, log, sin
from ftql_compiler.mode import interpret_kernels
from ftql_compiler.primitives import as_word, floor, fma, from_bits, sqrt, to_bits, where
from ftql_compiler.program import Program, bind_kernel
from ftql_compiler.state import Layout, Rows, State

MULTIPLIER = 0xBF58476D1CE4E5B9
OUTPUT_NAMES = ("exp", "log", "sin", "floor", "sqrt", "inverse", "fma", "clip", "is_nan", "hash")


class MathState(State):
    inputs: Rows
    outputs: Rows


def apply_functions(state, start_round, round_count):
    value = state.inputs[0]
    outputs = state.outputs
    outputs[0] = exp(value)
    outputs[1] = log(value)
    outputs[2] = sin(value)
    outputs[3] = floor(value)
    outputs[4] = sqrt(value)
    outputs[5] = 1.0 / value
    outputs[6] = fma(value, value, -1.0)
    outputs[7] = clip(value, -1.0, 1.0)
    outputs[8] = where(value != value, 1.0, 0.0)
    outputs[9] = from_bits((to_bits(value) * MULTIPLIER + as_word(-1)) >> 2)


def evaluate_functions(arguments, lane_count=16):
    layout = Layout(len(arguments), lane_count)
    state = MathState(
        layout, inputs=layout.allocate_rows(1), outputs=layout.allocate_rows(len(OUTPUT_NAMES))
    )
    state.inputs.write(np.reshape(arguments, (-1, 1)))
    Program([bind_kernel(apply_functions, state)], 1).run(0, 1)
    return dict(zip(OUTPUT_NAMES, state.outputs.read().T, strict=True))


ARGUMENTS = {
    "exp": [*np.linspace(-700, 700, 5001), *np.linspace(-1, 1, 2001)],
    "log": [*np.geomspace(3e-308, 1e308, 5001), *np.linspace(0.5, 2, 2001), 1 - 2**-53, 1 + 2**-52],
    "sin": [*np.linspace(-math.pi / 2, math.pi / 2, 5001), 1e-300],
}


@pytest.mark.parametrize("name", ARGUMENTS)
def test_elementary_function_matches_c_library(name):
    expected = [getattr(math, name)(argument) for argument in ARGUMENTS[name]]
    np.testing.assert_allclose(evaluate_functions(ARGUMENTS[name])[name], expected, rtol=1e-15)


def test_exp_is_finite_for_any_argument():
    values = evaluate_functions([-math.inf, -701, 0, 701, math.inf])["exp"]
    assert values == pytest.approx([0, 0, 1, math.exp(700), math.exp(700)], rel=1e-15, abs=0)


def test_special_values_follow_ieee_754(backend):
    outputs = evaluate_functions([0.0, -0.0, -0.5, math.inf, math.nan], lane_count=1)
    np.testing.assert_equal(outputs["inverse"], [math.inf, -math.inf, -2, 0, math.nan])
    np.testing.assert_equal(outputs["floor"], [0, 0, -1, math.inf, math.nan])
    np.testing.assert_equal(outputs["sqrt"], [0, 0, math.nan, math.inf, math.nan])
    np.testing.assert_equal(outputs["clip"], [0, 0, -0.5, 1, -1])
    np.testing.assert_equal(outputs["is_nan"], [0, 0, 0, 0, 1])


def test_fma_rounds_once(backend):
    value = 1 + 2**-30
    expected = float(Fraction(value) ** 2 - 1)
    assert expected != value * value - 1
    assert list(evaluate_functions([value, 1e200], lane_count=1)["fma"]) == [expected, math.inf]


def test_words_wrap_around(backend):
    bits_of_one = 0x3FF0000000000000
    expected = (bits_of_one * MULTIPLIER - 1) % 2**64 >> 2
    assert evaluate_functions([1.0], lane_count=1)["hash"].view(np.uint64)[0] == expected


def test_lane_counts_and_interpreter_give_identical_bits():
    generator = np.random.default_rng(0)
    any_floats = generator.integers(0, 2**64, 300, np.uint64).view(np.float64)
    special_values = [0.0, -0.0, 5e-324, math.inf, -math.inf, math.nan]
    arguments = [*any_floats, *generator.normal(0, 3, 300), *special_values]
    with interpret_kernels():
        interpreted = evaluate_functions(arguments, lane_count=1)
    for lane_count in (1, 16):
        for name, values in evaluate_functions(arguments, lane_count).items():
            expected = [value.hex() for value in interpreted[name]]
            assert [value.hex() for value in values] == expected, name
