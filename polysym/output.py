"""Writing a file whole or not at all."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from polysym.errors import OptionError


@contextmanager
def replacing(path: str | PathLike[str]) -> Iterator[Path]:
    """Yield a draft of the same name, which takes the place of `path` only if all goes well."""
    target = Path(path).expanduser().resolve()
    if target.exists() and not target.is_file():
        raise OptionError(f"Cannot write {str(path)!r}: it is not a file. Give a file's name.")
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".polysym-") as folder:
            draft = Path(folder, target.name)
            yield draft
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise OptionError(
            f"Cannot write {str(path)!r}: {error.strerror}. Choose a folder that exists and "
            "that you may write to."
        ) from error
