"""The one exception that bad input raises, and the kinds of refusal.

A message names a setting as Python would give it, between backticks: `volume=`, `overwrite=True` or
`ColumnOptions(units={'o32': 'log'})`. The command shows these as its own options (`cli/messages.py`).
"""

from collections.abc import Sequence
from enum import StrEnum


class Refusal(StrEnum):
    """Why lyacast stopped, for a program to act on."""

    INVALID = "invalid"  # a setting or a value that cannot be right
    UNREADABLE = "unreadable"  # a file that is missing, damaged or of no known format
    AMBIGUOUS = "ambiguous"  # input that could mean two things
    TOO_LARGE = "too_large"  # past a stated size limit
    NO_REDSHIFT = "no_redshift"
    NO_COVERAGE = "no_coverage"  # a spectrum that misses the wavelengths that are needed
    NO_SIGNAL = "no_signal"
    NOT_A_QUASAR = "not_a_quasar"  # no quasar's emission lines at the redshift given
    OUTPUT_TAKEN = "output_taken"  # writing would replace a file or mix with another run
    SYSTEM = "system"  # the disk, the network or the workers failed, so the same job may yet succeed


class InputError(ValueError):
    """Input that lyacast cannot use.

    Args:
        message: the cause and the fix, for a person.
        kind: the cause, for a program. It is kept as the attribute `kind`.
        file: the file that the message names, if it is about one. It is kept as `file`.

    Example:
        >>> import lyacast
        >>> try:
        ...     lyacast.read_table("absent.csv")
        ... except lyacast.InputError as error:
        ...     print(error.kind)
        unreadable
    """

    def __init__(self, message: str, kind: Refusal = Refusal.INVALID, file: object = None) -> None:
        super().__init__(message)
        self.kind, self.file = kind, None if file is None else str(file)


def listing(things: Sequence[object]) -> str:
    """Names for a message, cut short if there are many."""
    shown = ", ".join(str(thing)[:60] for thing in things[:40])
    return shown + (f" and {len(things) - 40:,} more" if len(things) > 40 else "")
