"""The error family that the command line reports as a message, without a traceback."""

import errno
import os


class KEError(Exception):
    """A failure whose message tells the user all there is to know."""

    exit_status = 1


class InputError(KEError):
    """A file, a setting or an argument is wrong. The message names the file, the place and the cause."""

    exit_status = 2


class Refusal(KEError):
    """The champion stays, for the reason given. There is a `result` if the refused model was made and registered."""

    exit_status = 3

    def __init__(self, reason: str, result: dict[str, str | float] | None = None) -> None:
        super().__init__(reason)
        self.result = result


def is_disk_full(error: Exception) -> bool:
    """By the system's own words, because safetensors, polars and SQLite each raise an error of their own."""
    words = [os.strerror(number) for number in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)]
    return any(text in str(error) for text in [*words, "database or disk is full"])
