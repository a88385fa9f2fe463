"""All extreme Nash equilibria of a two-player game, by vertex enumeration in exact arithmetic.

With positive payoffs A and B, they are the pairs of nonzero vertices of {x ≥ 0: Bᵀx ≤ 1} and
{y ≥ 0: Ay ≤ 1} in which every action is unplayed or a best response. Degenerate games need no
special case, and integer pivoting needs no tolerance.
"""

from collections.abc import Iterator
from fractions import Fraction
from math import ceil, gcd, isqrt, lcm, log10
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ftql_compiler.state import BoolArray, FloatArray
from ftql_games.analysis.results import AnalysisUnavailableError
from ftql_games.measures import widen_tolerance

type BigIntArray = NDArray[Any]  # of Python integers, which do not overflow

MAX_PROFILES = 2_500
MAX_WORK = 4_000_000  # tableau entries processed per player

_WORK_PER_BASIS = 50
_BITS_PER_WORK_UNIT = 256
_VERTICES_PER_CHUNK = 256


def iter_extreme_equilibria(
    table: FloatArray, tolerances: FloatArray
) -> Iterator[tuple[FloatArray, FloatArray]]:
    """Yield both strategies of each equilibrium that is not a convex combination of others.

    Args:
        table: Payoffs with shape (2, row_count, column_count).
        tolerances: Each player's tie tolerance.
    """
    _, row_count, column_count = table.shape
    if row_count * column_count > MAX_PROFILES:
        raise AnalysisUnavailableError(
            f"{row_count}×{column_count} undominated actions are too many to enumerate"
        )
    row_vertices, row_supports = _enumerate_vertices(_to_integers(table[1].T, tolerances[1]))
    column_vertices, column_supports = _enumerate_vertices(_to_integers(table[0], tolerances[0]))
    # After the roll, both list the row player's actions first. Complementarity requires that no
    # action is positive in both: played by its owner, and with a positive slack.
    row_flags = row_supports.astype(np.float32)
    column_flags = np.roll(column_supports, row_count, axis=1).astype(np.float32)
    for start in range(0, len(row_vertices), _VERTICES_PER_CHUNK):
        overlaps = row_flags[start : start + _VERTICES_PER_CHUNK] @ column_flags.T
        for row_index, column_index in np.argwhere(overlaps == 0):
            yield row_vertices[start + row_index], column_vertices[column_index]


def _to_integers(payoffs: FloatArray, tolerance: float) -> BigIntArray:
    """Return positive integers with the same best responses, treating 0.1 + 0.2 as 3/10."""
    values, value_indices = np.unique(payoffs, return_inverse=True)
    tolerances = widen_tolerance(tolerance, values)
    is_distinct = np.append(True, np.diff(values) > tolerances[1:])
    if not is_distinct[1:].any() or tolerance == 0:
        return np.ones(payoffs.shape, dtype=object)
    rationals = _find_rationals(values[is_distinct], tolerances[is_distinct])
    denominator = lcm(*(rational.denominator for rational in rationals))
    integers = [int((rational - rationals[0]) * denominator) for rational in rationals]
    divisor = gcd(*integers) or 1
    levels = np.array([integer // divisor + 1 for integer in integers], dtype=object)
    matrix: BigIntArray = levels[is_distinct.cumsum() - 1][value_indices].reshape(payoffs.shape)
    return matrix


def _find_rationals(values: FloatArray, tolerances: FloatArray) -> list[Fraction]:
    """Approximate ascending `values` by simple rationals, up to a positive affine map."""
    exact_values = [Fraction(value) for value in values]
    minimum = exact_values[0]
    span = exact_values[-1] - minimum
    # Larger denominators would fit any value.
    max_denominator = max(1, isqrt(int(span / tolerances.max())))
    ratios = [
        ((value - minimum) / span).limit_denominator(max_denominator) for value in exact_values
    ]
    if lcm(*(ratio.denominator for ratio in ratios)) <= max_denominator and all(
        abs(minimum + ratio * span - value) <= tolerance
        for ratio, value, tolerance in zip(ratios, exact_values, tolerances, strict=True)
    ):
        return ratios  # multiples of one unit, such as 1/3 or π
    # Otherwise they are decimals, rounded to the last significant digit.
    return [
        round(value, 1 - ceil(log10(tolerance)))
        for value, tolerance in zip(exact_values, tolerances, strict=True)
    ]


def _enumerate_vertices(matrix: BigIntArray) -> tuple[FloatArray, BoolArray]:
    """Enumerate the nonzero vertices of {z ≥ 0: matrix @ z ≤ 1} by depth-first search over bases.

    Returns:
        The vertices, normalized to sum to 1, and for each one, which of its coordinates and then
        which of its slacks are positive.
    """
    row_count, dimension = matrix.shape
    # A second right-hand side breaks ties, so that a degenerate vertex has few bases.
    perturbation = np.random.default_rng(0).integers(1, 2**62, row_count).astype(object)
    tableau = np.column_stack([matrix, np.ones(row_count, dtype=object), perturbation])
    slack_variables = list(range(dimension, dimension + row_count))
    stack = [(tableau, 1, slack_variables, list(range(dimension)))]
    visited_bases = {frozenset(slack_variables)}
    vertices: dict[frozenset[int], FloatArray] = {}
    work = 0
    while stack:
        tableau, determinant, basic, nonbasic = stack.pop()
        work_per_entry = 1 + determinant.bit_length() // _BITS_PER_WORK_UNIT
        work += tableau.size * work_per_entry + _WORK_PER_BASIS
        if work > MAX_WORK:
            raise AnalysisUnavailableError("there are too many candidate supports to enumerate")
        *columns, values, perturbations = tableau.T.tolist()
        positive = {variable: value for variable, value in zip(basic, values, strict=True) if value}
        if total := sum(value for variable, value in positive.items() if variable < dimension):
            vertex = [positive.get(variable, 0) / total for variable in range(dimension)]
            vertices[frozenset(positive)] = np.array(vertex)
        for column, entries in enumerate(columns):
            row = _find_leaving_row(entries, values, perturbations)
            next_basic = [*basic[:row], nonbasic[column], *basic[row + 1 :]]
            if (basis := frozenset(next_basic)) not in visited_bases:
                visited_bases.add(basis)
                work += tableau.size
                next_nonbasic = [*nonbasic[:column], basic[row], *nonbasic[column + 1 :]]
                next_tableau = _pivot_tableau(tableau, determinant, row, column)
                stack.append((next_tableau, entries[row], next_basic, next_nonbasic))
    supports = np.zeros((len(vertices), dimension + row_count), dtype=np.bool_)
    for support, variables in zip(supports, vertices, strict=True):
        support[list(variables)] = True
    return np.array(list(vertices.values())), supports


def _find_leaving_row(entries: list[int], values: list[int], perturbations: list[int]) -> int:
    """Apply the minimum ratio test, with ties broken by `perturbations`."""
    best_row, *other_rows = (row for row, entry in enumerate(entries) if entry > 0)
    for row in other_rows:
        difference = values[row] * entries[best_row] - values[best_row] * entries[row]
        if difference == 0:
            difference = (
                perturbations[row] * entries[best_row] - perturbations[best_row] * entries[row]
            )
        if difference < 0:
            best_row = row
    return best_row


def _pivot_tableau(tableau: BigIntArray, determinant: int, row: int, column: int) -> BigIntArray:
    """Pivot without fractions: the division by the previous pivot is exact."""
    outer_product = np.outer(tableau[:, column], tableau[row])
    result: BigIntArray = (tableau * tableau[row, column] - outer_product) // determinant
    result[row] = tableau[row]
    result[:, column] = -tableau[:, column]
    result[row, column] = determinant
    return result
