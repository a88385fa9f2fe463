"""Checks for the authors of learners and quantizers. Each plays a few short runs."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from ftql.api.results import Result
from ftql.api.runs import simulate
from ftql.config.classes import is_import_path
from ftql_games.importing import import_object
from ftql_protocol.errors import InputError, RunError
from ftql_protocol.user_classes import get_signature

# All sizes differ, so that an array with transposed axes has the wrong shape.
_ACTION_COUNTS = (3, 4)
_REPLICA_COUNT = 7
_BATCH_SIZE = 5
_ROUND_COUNT = 103  # the last frame is a short one
_LOSS = 0.3
_WIDE_BITS = 3
_NEAR_TOTAL_LOSS = 1 - 1e-9

type _PlayFunction = Callable[..., Result]


def check_learner(learner: type | str, learner_params: Mapping[str, Any] | None = None) -> None:
    """Check that a learner follows the rules of docs/extending.md.

    Args:
        learner: The class, or its name as "module:Class".
        learner_params: Keyword arguments for its constructor.

    Raises:
        FtqlError: The message names the first rule that the class violates.
    """
    play = partial(_play_test_game, learner=learner, learner_params=learner_params)
    factory = _check_common_rules("learner", learner, play)
    if getattr(factory, "vectorized", False) and not _takes_generator(factory):
        for strategies in play(loss=_NEAR_TOTAL_LOSS).strategies:
            if not np.allclose(strategies, strategies[0]):
                raise RunError(
                    f"{factory.__name__}.update() learns from rounds whose feedback was lost:"
                    " ignore the replicas where `received` is false"
                )


def check_quantizer(quantizer: type | str) -> None:
    """Check that a quantizer follows the rules of docs/extending.md.

    Args:
        quantizer: The class, or its name as "module:Class".

    Raises:
        FtqlError: The message names the first rule that the class violates.
    """
    # This learner reacts to every decoded payoff.
    play = partial(_play_test_game, quantizer=quantizer, learner="exp3", noise="uniform:0.1")
    _check_common_rules("quantizer", quantizer, play)
    play(learner="fictitious-play", feedback="vector", bits=_WIDE_BITS)


def _play_test_game(**settings: Any) -> Result:
    payoffs = np.random.default_rng(0).random((len(_ACTION_COUNTS), *_ACTION_COUNTS))
    defaults: dict[str, Any] = {"replicas": _REPLICA_COUNT, "rounds": _ROUND_COUNT}
    return simulate(payoffs, **defaults | settings)


def _takes_generator(factory: type) -> bool:
    return "rng" in get_signature(factory).parameters


def _check_common_rules(parameter: str, value: object, play: _PlayFunction) -> type:
    """Check shapes, reproducibility and the independence of replicas. Return the class."""
    if not (isinstance(value, type) or (isinstance(value, str) and is_import_path(value))):
        raise InputError(
            f"`{parameter}` must be a class or module:Class, not {value!r:.80}", parameter=parameter
        )
    result = play()
    factory: Any = import_object(value) if isinstance(value, str) else value
    if play().digest != result.digest:
        raise RunError(
            f"two runs of {factory.__name__} with one seed differ: take all randomness from the"
            " constructor's rng, and keep no state outside the instance"
        )
    play(loss=_LOSS, batch=_BATCH_SIZE)
    single_result = play(replicas=1)
    if not _takes_generator(factory):  # whose samples depend on the number of replicas
        for strategies, single in zip(result.strategies, single_result.strategies, strict=True):
            if not np.allclose(strategies[0], single[0]):
                raise RunError(
                    f"{factory.__name__} plays replica 0 differently alone and among"
                    f" {_REPLICA_COUNT}: reduce arrays along the axis of actions, not of replicas"
                )
    return factory  # type: ignore[no-any-return]
