"""Formatting of numbers, lists and user-supplied text."""

from collections.abc import Sequence

lazy import numpy as np
lazy from numpy.typing import NDArray

MISSING_VALUE = "-"
_TOP_ACTIONS_PROBABILITY = 0.9
_MAX_TOP_ACTIONS = 3


def escape_control_characters(text: str) -> str:
    """Replace unprintable characters by escape sequences, so that no terminal executes them."""
    return "".join(
        character if character.isprintable() else ascii(character)[1:-1] for character in text
    )


def format_count(count: float, noun: str) -> str:
    """Format a count with its singular or plural noun, as in "1 bit" and "2,000 bits"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def format_optional(value: float | None, format_spec: str = ".3g") -> str:
    """Format `value` with `format_spec`, or return MISSING_VALUE if it is None."""
    return MISSING_VALUE if value is None else format(value, format_spec)


def format_percent(fraction: float) -> str:
    """Format a fraction as a percentage with at most one decimal."""
    return f"{100 * fraction:.1f}".removesuffix(".0") + "%"


def format_interval(bounds: tuple[float, float]) -> str:
    """Format the lower and upper bound of a fraction as percentages."""
    return " to ".join(map(format_percent, bounds))


def format_truncated_list(items: Sequence[object], max_count: int) -> str:
    """Join the first `max_count` items with commas, and mark any omission with an ellipsis."""
    text = ", ".join(map(str, items[:max_count]))
    return f"{text}, ..." if len(items) > max_count else text


def format_top_actions(
    probabilities: NDArray[np.float64], action_names: Sequence[str] | None = None
) -> str:
    """List the most probable actions, until they cover 90% of the probability.

    Args:
        probabilities: Shape (action_count,).
        action_names: The actions' labels. By default, their indices are shown.
    """
    order = np.argsort(-probabilities, kind="stable")
    cumulative = np.cumsum(probabilities[order])
    action_count = int(np.searchsorted(cumulative, _TOP_ACTIONS_PROBABILITY)) + 1
    entries = [
        f"{action_names[action] if action_names else action} ({probabilities[action]:.1%})"
        for action in order[: min(action_count, _MAX_TOP_ACTIONS + 1)]
    ]
    return format_truncated_list(entries, _MAX_TOP_ACTIONS)
