"""Elementary functions of lanes. The C library's neither vectorize nor agree across systems."""

import math

from ftql_compiler.primitives import (
    Lanes,
    Words,
    as_word,
    floor,
    fma,
    from_bits,
    inline,
    to_bits,
    where,
)

_LN2_HIGH = 0.6931471803691238
_LN2_LOW = 1.9082149292705877e-10
_INVERSE_LN2 = 1 / math.log(2)
_LN2 = math.log(2)
_SQRT2 = math.sqrt(2)
_MANTISSA_BITS = 52
_EXPONENT_BIAS = 1023
_INTEGER_OFFSET = 2.0**_MANTISSA_BITS  # added to an integer, leaves it in the mantissa's low bits
_MAX_EXPONENT = 700.0

# Taylor coefficients, from the highest degree to the lowest.
_EXP_EVEN_COEFFICIENTS = tuple(1 / math.factorial(n) for n in range(12, -1, -2))
_EXP_ODD_COEFFICIENTS = tuple(1 / math.factorial(n) for n in range(11, 0, -2))
_ATANH_COEFFICIENTS = tuple(2 / n for n in range(19, 0, -2))
_SINE_COEFFICIENTS = tuple((-1) ** (n // 2) / math.factorial(n) for n in range(19, 0, -2))


@inline
def maximum(first: Lanes, second: Lanes) -> Lanes:
    """The greater value; `second` if either is NaN."""
    return where(first > second, first, second)


@inline
def minimum(first: Lanes, second: Lanes) -> Lanes:
    """The lesser value; `second` if either is NaN."""
    return where(first < second, first, second)


@inline
def clip(value: Lanes, low: Lanes, high: Lanes) -> Lanes:
    """Limit `value` to [low, high]; `low` for NaN."""
    return minimum(maximum(value, low), high)


@inline
def to_words(value: Lanes) -> Words:
    """Convert an integral float in [0, 2^52) to a word."""
    return to_bits(value + _INTEGER_OFFSET) ^ to_bits(_INTEGER_OFFSET)


@inline
def to_lanes(value: Words) -> Lanes:
    """Convert a word below 2^52 to a float."""
    return from_bits(value | to_bits(_INTEGER_OFFSET)) - _INTEGER_OFFSET


@inline
def _evaluate_polynomial(x: Lanes, coefficients: tuple[float, ...]) -> Lanes:
    value = coefficients[0]
    for coefficient in coefficients[1:]:
        value = fma(value, x, coefficient)
    return value


@inline
def exp(x: Lanes) -> Lanes:
    """e^x to a relative error of about 10^-15; 0 below −700, and e^700 above 700."""
    bounded = clip(x, -_MAX_EXPONENT, _MAX_EXPONENT)
    exponent = floor(fma(bounded, _INVERSE_LN2, 0.5))
    remainder = fma(exponent, -_LN2_LOW, fma(exponent, -_LN2_HIGH, bounded))
    square = remainder * remainder
    odd_terms = _evaluate_polynomial(square, _EXP_ODD_COEFFICIENTS)
    even_terms = _evaluate_polynomial(square, _EXP_EVEN_COEFFICIENTS)
    biased_exponent = to_bits(exponent + (_INTEGER_OFFSET + _EXPONENT_BIAS))
    power_of_two = from_bits(biased_exponent << _MANTISSA_BITS)
    return where(x < -_MAX_EXPONENT, 0.0, fma(odd_terms, remainder, even_terms) * power_of_two)


@inline
def log(x: Lanes) -> Lanes:
    """The natural logarithm of a positive, normal number."""
    biased_exponent = to_bits(x * _SQRT2) >> _MANTISSA_BITS
    exponent_bits = (biased_exponent - as_word(_EXPONENT_BIAS)) << _MANTISSA_BITS
    mantissa = from_bits(to_bits(x) - exponent_bits)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    exponent = to_lanes(biased_exponent) - _EXPONENT_BIAS
    return fma(exponent, _LN2, ratio * _evaluate_polynomial(ratio * ratio, _ATANH_COEFFICIENTS))


@inline
def sin(x: Lanes) -> Lanes:
    """The sine on [−π/2, π/2]."""
    return x * _evaluate_polynomial(x * x, _SINE_COEFFICIENTS)
