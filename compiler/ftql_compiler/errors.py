"""The root of ftql's exception hierarchy."""


class FtqlError(Exception):
    """The base class of every error that ftql raises."""


class KernelError(FtqlError):
    """A kernel or its state breaks a rule of the kernel language. This is a programming error."""
