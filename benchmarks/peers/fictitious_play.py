"""QuantEcon's fictitious play."""

from collections.abc import Callable

import numpy as np
lazy from quantecon import game_theory


def build_job(table: np.ndarray, round_count: int) -> Callable[[], object]:
    """Return a function that plays `table`, which has the shape (players, *actions)."""
    model = game_theory.FictitiousPlay(game_theory.NormalFormGame(np.moveaxis(table, 0, -1)))
    return lambda: model.play(num_reps=round_count)
