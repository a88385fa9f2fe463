"""Deliver a Ctrl-C that arrives inside a ctypes callback."""

import sys
import threading
from collections.abc import Callable
from typing import Any


def propagate_interrupts(function: Callable[..., int], *arguments: int) -> int:
    """Call `function`, then raise any KeyboardInterrupt that one of its callbacks leaked.

    The interrupt can arrive before the callback enters its `try`. ctypes would print it and go on.
    """
    if threading.current_thread() is not threading.main_thread():
        return function(*arguments)
    interrupts: list[BaseException] = []
    previous_hook = sys.unraisablehook

    def record_interrupt(unraisable: Any) -> None:
        if isinstance(unraisable.exc_value, KeyboardInterrupt):
            interrupts.append(unraisable.exc_value)
        else:
            previous_hook(unraisable)

    sys.unraisablehook = record_interrupt
    try:
        status = function(*arguments)
    finally:
        sys.unraisablehook = previous_hook
    if interrupts:
        raise interrupts[0]
    return status
