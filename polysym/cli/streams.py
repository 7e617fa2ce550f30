"""Standard input and output, which may be closed or full."""

import errno
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

from polysym.errors import PolysymError
from polysym.output import check_space, replacing


def standard_input() -> IO[bytes]:
    if sys.stdin is None:
        raise PolysymError("Standard input is closed. Pipe a table in, or give a file's name.")
    return sys.stdin.buffer


def print_bytes(source: IO[bytes]) -> None:
    if sys.stdout is None:
        raise PolysymError("Cannot write to standard output: it is closed.")
    try:
        shutil.copyfileobj(source, sys.stdout.buffer)
        sys.stdout.flush()
    except OSError as error:
        if error.errno == errno.EPIPE:  # the reader has had enough, and click ends quietly
            raise
        with suppress(OSError):
            sys.stdout.close()  # or Python tries again at exit, and complains
        check_space(error, "to standard output")
        raise PolysymError(f"Cannot write to standard output: {error.strerror}.") from error


@contextmanager
def whole_output(path: str | None) -> Iterator[IO[bytes]]:
    """Yield a file whose bytes go to `path`, or else to standard output, unless an error comes."""
    if path is not None:
        with replacing(path) as draft, draft.open("wb") as file:
            yield file
        return
    try:
        with tempfile.TemporaryFile() as spool:
            yield spool
            spool.seek(0)
            print_bytes(spool)
    except OSError as error:
        check_space(error)
        raise
