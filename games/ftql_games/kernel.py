"""The calling convention through which a compiled loop queries any game for payoffs.

A payoff kernel is the C function

    status = kernel(int_parameters, float_parameters, inputs, outputs, scratch, lane_count)

It evaluates `lane_count` queries at once: `inputs`, `outputs` and `scratch` are row-major float64
matrices with one column per lane. Lanes are independent, and a kernel writes only to `outputs` and
`scratch`, so threads can share it. A nonzero status reports a failure.
"""

from dataclasses import dataclass
from enum import Enum
from typing import Any

from ftql_compiler.native import NativeFunction
from ftql_compiler.state import FloatArray, IntArray

type Pointer = Any  # a C pointer inside compiled code


class Query(Enum):
    """What a kernel computes. "Stacked" rows hold player 0's actions, then player 1's, etc."""

    PAYOFFS = "payoffs"  # an action per player -> a payoff per player
    DEVIATIONS = "deviations"  # an action per player -> stacked payoffs against the others' actions
    EXPECTED = "expected"  # stacked probabilities -> stacked expected payoffs


@dataclass(frozen=True)
class PayoffKernel:
    """A C function, with the constant arrays that it reads and the scratch rows that it needs.

    `random_row_count` more scratch rows follow those. In each round, the caller fills them with
    independent standard exponential samples.
    """

    function: NativeFunction
    int_parameters: IntArray
    float_parameters: FloatArray
    scratch_row_count: int = 0
    random_row_count: int = 0
