"""From the settings `bits`, `quantizer`, `step`, `levels` and `range` to a QuantizerConfig."""

import math
from fractions import Fraction
from itertools import pairwise

from ftql.config.settings import Settings
from ftql_protocol.config import FLOAT_BITS, MAX_CODE_BITS, QuantizerConfig
from ftql_protocol.errors import InputError
from ftql_protocol.quantizers.registry import (
    CUSTOM_QUANTIZER,
    DEFAULT_QUANTIZER,
    LOSSLESS_QUANTIZER,
    NEAREST_QUANTIZER,
    QUANTIZERS,
)

DEFAULT_BITS = 1
PAPER_BITS = 8
SIZE_SETTINGS = ("bits", "step", "levels")  # alternative ways to set the number of levels

MIN_SPAN = 1e-120  # learners square payoff differences, which must not underflow
MIN_RELATIVE_SPAN = 1e-14  # of the payoffs' magnitude: about 50 float64 values
_ROUNDING_TOLERANCE = 1e-15  # relative; payoffs that differ by less count as constant
_CONSTANT_MARGIN = 0.5  # the minimum half-width of the range around a constant payoff
_CONSTANT_RELATIVE_MARGIN = 1e-6

type PayoffRange = tuple[float, float]


def is_lossless(name: str | None) -> bool:
    """Return whether `name` is a registered quantizer that sends floats."""
    return name is not None and name in QUANTIZERS and QUANTIZERS[name].is_lossless


def is_all_lossless(settings: Settings) -> bool:
    """Return whether the settings select floats for every player."""
    return settings.quantizer is not None and all(map(is_lossless, settings.quantizer))


def check_quantizer_settings(settings: Settings) -> None:
    """Reject quantizer settings that conflict, whatever the game."""
    sizes = [f"`{name}`" for name in SIZE_SETTINGS if getattr(settings, name)]
    if len(sizes) > 1:
        raise InputError(f"{' and '.join(sizes)} each set the number of levels: specify only one")
    if settings.levels and settings.range:
        raise InputError("`levels` also sets the range: remove `range`", parameter="range")
    if settings.levels and any(lower >= upper for lower, upper in pairwise(settings.levels)):
        raise InputError("`levels` must be strictly increasing", parameter="levels")
    if is_all_lossless(settings) and sizes and set(settings.bits or ()) != {FLOAT_BITS}:
        raise InputError(f"`quantizer={LOSSLESS_QUANTIZER}` sends 64-bit floats: remove {sizes[0]}")
    for bounds in settings.range or ():
        if len(bounds) != 2 or bounds[0] >= bounds[1]:
            raise InputError("`range` must be LO,HI with LO below HI", parameter="range")
        if _is_too_narrow(*bounds) and not settings.step:
            raise InputError(f"`range` is too narrow: {_format_span_limit()}", parameter="range")


def check_bit_width(bits: float) -> None:
    """Reject a fraction above 1, and a width that is valid only for floats."""
    if bits > 1 and bits != int(bits):
        raise InputError(f"`bits` above 1 must be an integer, not {bits:g}", parameter="bits")
    if bits > MAX_CODE_BITS:
        raise InputError(
            f"`bits` must be 1 to {MAX_CODE_BITS}; for 64-bit floats use"
            f" `quantizer={LOSSLESS_QUANTIZER}`",
            parameter="bits",
        )


def check_payoff_range(role: int, low: float, high: float) -> None:
    """Reject payoffs that vary, but by too little to learn from in floating point."""
    if _is_too_narrow(low, high) and high - low > _ROUNDING_TOLERANCE * abs(low):
        raise InputError(
            f"player {role}'s payoffs, from {low:.16g} to {high:.16g}, differ too little to learn"
            f" from: {_format_span_limit()}; rescale them"
        )


def build_quantizer_config(
    settings: Settings,
    payoff_range: PayoffRange,
    *,
    name: str | None,
    bits: float | None,
    use_paper_preset: bool,
) -> QuantizerConfig:
    """Build one player's quantizer. A `name` or `bits` of None selects the default."""
    if not is_lossless(name):
        if settings.levels:
            return _build_level_table(settings.levels, name or NEAREST_QUANTIZER, bits)
        if settings.step:
            return _build_lattice(settings.step, payoff_range, name or NEAREST_QUANTIZER, bits)
    low, high = payoff_range
    if _is_too_narrow(low, high):
        margin = max(abs(low) * _CONSTANT_RELATIVE_MARGIN, _CONSTANT_MARGIN)
        low -= margin
        high += margin
    name = name or (NEAREST_QUANTIZER if use_paper_preset else DEFAULT_QUANTIZER)
    if is_lossless(name):
        return QuantizerConfig(name=name, bits=FLOAT_BITS, max_code=1, low=low, high=high)
    bits = bits or (PAPER_BITS if use_paper_preset else DEFAULT_BITS)
    check_bit_width(bits)
    width = int(bits)
    return QuantizerConfig(name=name, bits=width, max_code=2**width - 1, low=low, high=high)


def _is_too_narrow(low: float, high: float) -> bool:
    return high - low < MIN_SPAN or high - low <= MIN_RELATIVE_SPAN * abs(low)


def _format_span_limit() -> str:
    return f"the span must be at least {MIN_SPAN:g}, and {MIN_RELATIVE_SPAN:g} of the magnitude"


def _build_level_table(levels: tuple[float, ...], name: str, bits: float | None) -> QuantizerConfig:
    if not QUANTIZERS.get(name, CUSTOM_QUANTIZER).accepts_levels:
        raise InputError(
            f"`levels` requires `quantizer={NEAREST_QUANTIZER}`, not {name}", parameter="levels"
        )
    max_code = len(levels) - 1
    return QuantizerConfig(
        name=name,
        bits=_compute_bit_width(max_code, bits),
        max_code=max_code,
        low=levels[0],
        high=levels[-1],
        levels=levels,
    )


def _build_lattice(
    step: float, payoff_range: PayoffRange, name: str, bits: float | None
) -> QuantizerConfig:
    """Cover `payoff_range` with multiples of `step`."""
    if not QUANTIZERS.get(name, CUSTOM_QUANTIZER).accepts_step:
        raise InputError(
            f"the {name} quantizer sets its own step: use `bits`, not `step`", parameter="step"
        )
    # Decimal fractions, so that 0.3 is a multiple of 0.1.
    spacing = Fraction(str(step))
    first_multiple = math.floor(Fraction(str(payoff_range[0])) / spacing)
    max_code = max(math.ceil(Fraction(str(payoff_range[1])) / spacing) - first_multiple, 1)
    low = float(first_multiple * spacing)
    high = float((first_multiple + max_code) * spacing)
    if max_code.bit_length() > MAX_CODE_BITS or low >= high:
        raise InputError(
            f"`step` is too small for payoffs from {low:g} to {high:g}", parameter="step"
        )
    return QuantizerConfig(
        name=name, bits=_compute_bit_width(max_code, bits), max_code=max_code, low=low, high=high
    )


def _compute_bit_width(max_code: int, requested_bits: float | None) -> int:
    bits = max_code.bit_length()
    if requested_bits not in (None, bits):
        raise InputError(
            f"the coordinator's levels take {bits} bits: remove `bits={requested_bits}`",
            parameter="bits",
        )
    return bits
