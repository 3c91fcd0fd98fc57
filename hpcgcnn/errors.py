"""The ways a run ends early. Each is reported as one message and one exit code, with no traceback."""

import traceback


class HpcgcnnError(Exception):
    """A failure whose message is all that the user needs."""

    exit_code = 1


class InputError(HpcgcnnError, ValueError):
    """A bad deck, argument or data set."""

    exit_code = 2


class DivergenceError(HpcgcnnError, ArithmeticError):
    """A simulation left the finite numbers."""

    exit_code = 3
    step = 0  # the first that is not finite, if a lattice diverged


class Stopped(HpcgcnnError):
    """The run stopped cleanly at a checkpoint."""

    exit_code = 75


class RangeWarning(UserWarning):
    """A law is used outside what it was fitted on."""


BY_EXIT_CODE = {kind.exit_code: kind for kind in (HpcgcnnError, InputError, DivergenceError, Stopped)}


def describe(error: BaseException) -> tuple[int, str]:
    """The exit code and the message for an error."""
    if isinstance(error, HpcgcnnError):
        return error.exit_code, str(error)
    if isinstance(error, KeyboardInterrupt):
        return 1, "interrupted"
    if isinstance(error, MemoryError):
        return 1, f"out of memory. {error}"
    if isinstance(error, OSError):
        return 1, str(error)
    return 1, "".join(traceback.format_exception(error)).rstrip()


def changed_input(result: object, what: str) -> InputError:
    return InputError(f"cannot resume {result}: {what} has changed, in one of the files that the deck names")
