"""The error family that the command line reports as a message, without a traceback."""


class KEError(Exception):
    """A failure whose message tells the user all there is to know."""

    exit_status = 1


class InputError(KEError):
    """A file, a setting or an argument is wrong. The message names the file, the place and the cause."""

    exit_status = 2
