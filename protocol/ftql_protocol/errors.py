"""The exceptions that both ends raise."""

from ftql_compiler.errors import FtqlError


class InputError(FtqlError, ValueError):
    """A setting or argument is invalid.

    Args:
        message: The cause and, where possible, the remedy.
        parameter: The Python keyword of the setting at fault, if there is exactly one.
    """

    def __init__(self, message: str, *, parameter: str | None = None) -> None:
        super().__init__(message)
        self.parameter = parameter


class RunError(FtqlError, RuntimeError):
    """A run that had started could not finish."""


class LearnerError(RunError):
    """A learner raised an exception, locally or in an agent. Retrying does not help."""


class QuantizerError(LearnerError):
    """A user's quantizer raised an exception. It ends a run as a learner's exception does."""


class MalformedFrameError(FtqlError, ValueError):
    """The peer sent an invalid frame. The receiver drops and counts it."""


class VersionMismatchError(MalformedFrameError):
    """A join names another protocol version. Unlike other invalid frames, it gets a reply."""
