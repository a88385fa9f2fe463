"""The bit widths that a plan may try."""

from collections.abc import Sequence

from ftql.plans.trials import TrialRunner
from ftql_protocol.errors import InputError

# Budgets in bits per active round. The first is the least that `bits` accepts.
BUDGETS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5)
# Smaller budgets have long windows, which need much memory, so they wait for one of these to pass.
_COARSE_BUDGETS = (0.01, 0.1)


def list_candidate_widths(
    runner: TrialRunner, min_bits: float | None, max_bits: int
) -> Sequence[float]:
    """Return the bit widths from `min_bits` to `max_bits`, in ascending order.

    If `min_bits` is None, they start at the least budget that the experiment's settings accept.
    """
    if not runner.is_width_adjustable:
        return [1]
    if min_bits is None:
        min_bits = next((budget for budget in BUDGETS if _is_accepted(runner, budget)), 1)
    else:
        runner.build_experiment(bits=(min_bits,))  # raises InputError with the reason
    if runner.is_exact_at_one_bit:
        max_bits = 1
    return [min_bits, *(bits for bits in (*BUDGETS, *range(1, max_bits + 1)) if bits > min_bits)]


def is_coarse_width(bits: float) -> bool:
    """Return whether the search's first pass tries `bits`."""
    return bits >= 1 or bits in _COARSE_BUDGETS


def _is_accepted(runner: TrialRunner, bits: float) -> bool:
    try:
        runner.build_experiment(bits=(bits,))
    except InputError:  # the settings rule out windows, or such long ones need too much memory
        return False
    return True
