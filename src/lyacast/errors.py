"""The one exception that bad input raises."""


class InputError(ValueError):
    """Input that lyacast cannot use. The message names the cause and the fix."""
