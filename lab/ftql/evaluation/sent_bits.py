"""The feedback bits that a run had sent by a given round."""

import numpy as np
from numpy.typing import ArrayLike

from ftql.evaluation.result import FloatArray, RunData


def compute_sent_bits(run: RunData, completed_rounds: ArrayLike) -> FloatArray:
    """Return the mean payload to all players of a replica, in the shape of `completed_rounds`.

    It is interpolated between the points of the run's curve. A run stored by release 0.1 has no
    curve, and sent at a constant rate.
    """
    if curve := run.curves.get("payload_bits_down"):
        rounds, bits = curve.rounds, curve.means
    else:
        rounds = [run.config["rounds"]]
        bits = [run.wire.payload_bits_down / run.config["replicas"]]
    return np.asarray(np.interp(np.asarray(completed_rounds, np.float64), [0, *rounds], [0, *bits]))
