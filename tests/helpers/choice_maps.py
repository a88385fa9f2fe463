"""The regularizers' choice maps in NumPy and SciPy, as references for the kernels."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import softmax


def project_to_simplex(scores):
    """The Euclidean choice map, by sorting."""
    ordered = np.sort(scores)[::-1]
    threshold = ((ordered.cumsum() - 1) / np.arange(1, len(scores) + 1)).max()
    return np.maximum(scores - threshold, 0)


def apply_tsallis(scores):
    """The Tsallis choice map, by root finding."""
    gaps = scores.max() - scores
    normalizer = brentq(lambda z: ((z + gaps) ** -2).sum() - 1, 0.5, len(scores) + 1, xtol=1e-15)
    return (normalizer + gaps) ** -2


CHOICE_MAPS = {"entropy": softmax, "euclidean": project_to_simplex, "tsallis": apply_tsallis}
