"""Writing a file whole or not at all, and never over the data."""

import errno
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import IO

from polysym.errors import OptionError, PolysymError

_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_DRAFT = ".polysym-"

Identity = Path | tuple[int, int, int]

# Kept for the process and not with a fit, since `ps.read` gives a frame that forgets its file.
_data_files: set[Identity] = set()


def protect(origin: Path | IO[bytes]) -> None:
    """Refuse from now on to write over a file, or into a folder, that is read as data."""
    if isinstance(origin, Path):
        _data_files.update(identities(origin))
    else:
        with suppress(AttributeError, OSError, ValueError):  # a stream with no file behind it
            _data_files.add(_stamp(os.fstat(origin.fileno())))


def identities(path: str | PathLike[str]) -> set[Identity]:
    """Return a file's real path, which survives an edit, and a stamp that its other names share."""
    real = Path(os.path.realpath(Path(path).expanduser()))
    with suppress(OSError):
        return {real, _stamp(real.stat())}
    return {real}


def _stamp(status: os.stat_result) -> Identity:
    return status.st_dev, status.st_ino, status.st_mtime_ns  # a deleted file's number is reused


def writable(path: str | PathLike[str]) -> Path:
    """Return the real path of an output, or say why it cannot be one."""
    target, cannot = Path(os.path.realpath(Path(path).expanduser())), f"Cannot write {str(path)!r}"
    if not os.path.isdir(target.parent):
        raise OptionError(f"{cannot}: its folder does not exist. Make it, or choose another.")
    if os.path.exists(target) and not target.is_file():
        raise OptionError(f"{cannot}: it is not a file. Give a file's name.")
    if os.path.exists(target) and identities(target) & _data_files:
        raise OptionError(f"{cannot}: it is an input, whose data would be lost. Use another name.")
    if _data_files.intersection(target.parents):
        raise OptionError(f"{cannot}: its folder is an input, read as one table. Use another.")
    return target


@contextmanager
def replacing(path: str | PathLike[str]) -> Iterator[Path]:
    """Yield a draft with the same suffix, which takes the place of `path` only if all goes well."""
    if Path(path).name.startswith(_DRAFT):  # whoever made this draft knows the name to report
        yield Path(path)
        return
    target = writable(path)
    # Beside the target: on Windows, a file keeps the private permissions of a temporary folder.
    draft = target.with_name(f"{_DRAFT}{secrets.token_hex(8)}{Path(path).suffix}")
    try:
        draft.touch(0o600 if target.exists() else 0o666, exist_ok=False)
        yield draft
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        check_space(error, repr(str(path)))
        raise OptionError(
            f"Cannot write {str(path)!r}: {error.strerror}. Close it if it is open elsewhere, or "
            "choose a folder that you may write to."
        ) from error
    finally:
        with suppress(OSError):
            draft.unlink()


def check_space(error: BaseException, name: str | None = None) -> None:
    """Say so if a full disk stopped the writing of `name`, or else of a temporary file."""
    if isinstance(error, OSError) and error.errno in _FULL:
        other = "write to another disk" if name else "set TMPDIR to a folder on another disk"
        name = name or f"a temporary file in {tempfile.gettempdir()!r}"
        cause = os.strerror(error.errno)
        raise PolysymError(f"Cannot write {name}: {cause}. Free some space, or {other}.") from error
