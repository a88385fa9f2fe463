"""Parsing of the setting `noise`."""

import reprlib
from typing import Annotated

import msgspec
from msgspec import Meta

from ftql.config.settings import SETTINGS
from ftql_coordinator.environments.noise import BERNOULLI_RANGE, Noise
from ftql_games.parameters import NonNegative, normalize_name
from ftql_protocol.errors import InputError

_DegreesOfFreedom = Annotated[float, Meta(ge=1, le=1e6)]
_ROUNDING_TOLERANCE = 1e-12  # accepts a payoff such as 0.1 × 3 / 0.3

_ARGUMENT_TYPES: dict[str, object] = {
    "none": tuple[()],
    "bernoulli": tuple[()],
    "uniform": tuple[NonNegative],
    "gaussian": tuple[NonNegative],
    "student-t": tuple[NonNegative, _DegreesOfFreedom],
}


def parse_noise(text: str) -> Noise:
    """Parse one player's noise: "KIND", "KIND:SCALE" or "KIND:SCALE,DF"."""
    kind_text, separator, argument_text = text.partition(":")
    kind = normalize_name(kind_text.strip())
    try:
        numbers = [float(item) for item in argument_text.split(",")] if separator else []
        arguments = msgspec.convert(numbers, _ARGUMENT_TYPES[kind])
    except KeyError, ValueError, msgspec.ValidationError:
        raise InputError(
            f"`noise` must be {SETTINGS['noise'].metadata.expected}, not {reprlib.repr(text)}",
            parameter="noise",
        ) from None
    return msgspec.convert(dict(zip(Noise.__match_args__, (kind, *arguments), strict=False)), Noise)


def check_noise_support(noise: Noise, player: int, low: float, high: float) -> None:
    """Reject Bernoulli noise if the player's payoffs, `low` to `high`, are not probabilities."""
    minimum, maximum = BERNOULLI_RANGE
    is_probability = minimum - _ROUNDING_TOLERANCE <= low and high <= maximum + _ROUNDING_TOLERANCE
    if noise.kind == "bernoulli" and not is_probability:
        raise InputError(
            f"`noise=bernoulli` requires payoffs from 0 to 1, but those of player {player} range"
            f" from {low:g} to {high:g}",
            parameter="noise",
        )
