"""Simulation and formatting functions that the checks share."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ftql.api.results import Result
from ftql.api.runs import simulate
from ftql.config.environment import GameLike

type ActionTrace = NDArray[np.int64]  # shape (round, player)


def simulate_unquantized(game: GameLike, learner: str, **settings: Any) -> Result:
    """Simulate with an action trace and exact payoffs, as the classical dynamics assume."""
    return simulate(game, learner=learner, quantizer="none", trace=True, **settings)


def get_action_trace(result: Result) -> ActionTrace:
    """Return the first replica's actions from a run with `trace=True`."""
    return np.asarray(result.actions)


def format_profiles(profiles: Iterable[Iterable[int]], letters: str = "HT") -> str:
    """Format action profiles with one of `letters` per action, as in "HT, TT"."""
    return ", ".join("".join(letters[action] for action in profile) for profile in profiles)


def format_numbers(values: ArrayLike, format_spec: str = ".3g") -> str:
    """Format the elements of an array as a comma-separated list."""
    return ", ".join(format(value, format_spec) for value in np.ravel(values))
