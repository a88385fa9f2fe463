"""The quantizers by name. Importing this module imports neither NumPy nor any kernel."""

from typing import Protocol

from ftql_protocol.quantizers.base import Quantizer

QUANTIZERS: dict[str, Quantizer] = {
    "predictive": Quantizer(
        ".predictive", is_stateful=True, accepts_step=False, follows_any_range=True
    ),
    "adaptive": Quantizer(".adaptive", is_stateful=True, accepts_step=False),
    "error-feedback": Quantizer(".error_feedback", is_stateful=True),
    "dither": Quantizer(".dither"),
    "stochastic": Quantizer(".stochastic"),
    "nearest": Quantizer(".nearest", rounds_to_nearest=True, accepts_levels=True),
    "none": Quantizer(".lossless", is_lossless=True, accepts_step=False),
}
# The level table has no name on the wire: a non-empty `levels` selects it.
LEVEL_TABLE = Quantizer(".level_table", rounds_to_nearest=True, accepts_levels=True)
# Any other name has the form "module:Class", and is never imported from here.
CUSTOM_QUANTIZER = Quantizer("", accepts_step=False, is_custom=True)

DEFAULT_QUANTIZER = "adaptive"  # for a learner that names no default of its own
PREDICTIVE_QUANTIZER = "predictive"
NEAREST_QUANTIZER = "nearest"  # the paper's, and the default with `step` or `levels`
LOSSLESS_QUANTIZER = "none"


class QuantizerSelector(Protocol):
    """The fields of a QuantizerConfig that select the quantizer."""

    @property
    def name(self) -> str: ...

    @property
    def levels(self) -> tuple[float, ...]: ...


def get_quantizer(config: QuantizerSelector) -> Quantizer:
    """Return the descriptor of the quantizer that `config` selects."""
    return LEVEL_TABLE if config.levels else QUANTIZERS.get(config.name, CUSTOM_QUANTIZER)
