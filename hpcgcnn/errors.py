"""The ways a run ends early. Each is reported as one message and one exit code, with no traceback."""


class HpcgcnnError(Exception):
    """A failure whose message is all that the user needs."""

    exit_code = 1


class InputError(HpcgcnnError, ValueError):
    """A bad deck, argument or data set."""

    exit_code = 2


class DivergenceError(HpcgcnnError, ArithmeticError):
    """A simulation left the finite numbers."""

    exit_code = 3


class Stopped(HpcgcnnError):
    """The run stopped cleanly at a checkpoint."""

    exit_code = 75


class RangeWarning(UserWarning):
    """A law is used outside what it was fitted on."""


BY_EXIT_CODE = {kind.exit_code: kind for kind in (HpcgcnnError, InputError, DivergenceError, Stopped)}
