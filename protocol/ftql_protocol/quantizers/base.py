"""The descriptor through which other code learns a quantizer's capabilities."""

from dataclasses import KW_ONLY, dataclass


@dataclass(frozen=True)
class Quantizer:
    """A quantizer's capabilities, and the location of its implementation.

    Attributes:
        module: The module that defines its `KERNELS`, absolute or relative to this package. It
            is imported only when an encoder or decoder is built.
        is_stateful: A code depends on earlier codes, so a lossy link needs acknowledgements.
        is_lossless: It sends 64-bit floats.
        rounds_to_nearest: A code is a deterministic function of the payoff: its nearest level.
        accepts_step: Its levels are fixed, so the `step` setting can define their spacing.
        accepts_levels: The `levels` setting can replace its uniform levels with a table.
        follows_any_range: Unless bits are flipped, its range is only a first estimate of the
            payoffs' scale, both for it and for the learner whose default it is.
        is_custom: It is a user's class, which has no `module`, and whose code width can change
            from round to round.
    """

    module: str
    _: KW_ONLY
    is_stateful: bool = False
    is_lossless: bool = False
    rounds_to_nearest: bool = False
    accepts_step: bool = True
    accepts_levels: bool = False
    follows_any_range: bool = False
    is_custom: bool = False
