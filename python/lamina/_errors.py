"""What Lamina raises and warns with."""


class LaminaError(Exception):
    """The base of Lamina's errors."""

    __module__ = "lamina"


class InputError(LaminaError, ValueError):
    """A wrong argument, config, table, model file or plugin. The message names the place and the cause."""

    __module__ = "lamina"


class RunError(LaminaError, RuntimeError):
    """Work that failed on valid input, as through divergence, a full disk or too little memory."""

    __module__ = "lamina"


class LaminaWarning(UserWarning):
    """Something that may make the result worse than expected."""

    __module__ = "lamina"
