"""From a path or a stream to bytes that can be read again and again."""

import bz2
import difflib
import gzip
import lzma
import os
import shutil
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from polysym.errors import DataError, PolysymError, listing
from polysym.output import check_space, protect

Origin = str | os.PathLike[str] | IO[bytes]

# What the libraries raise for a damaged or unreadable file.
_FAULTS = (
    OSError,
    EOFError,
    ValueError,
    RuntimeError,
    OverflowError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    pa.ArrowException,
)


class Location:
    """A local file or folder. A stream is copied to a temporary file, which goes when this does."""

    def __init__(self, origin: Origin) -> None:
        if not isinstance(origin, str | os.PathLike):
            if not hasattr(origin, "read"):
                raise DataError(f"Give a path or an open file, not {type(origin).__name__}.")
            self.name = "the input"
            with self.reading():
                self._copy(origin)
            protect(origin)
            return
        self.name = repr(os.fspath(origin))
        if "://" in self.name:
            raise DataError(f"{self.name} is a web address. Download the file and give its path.")
        with self.reading():
            self.path = Path(origin).expanduser().absolute()
            if self.path.is_fifo():
                with self.path.open("rb") as pipe:
                    self._copy(pipe)
            elif not (self.path.is_file() or self.path.is_dir()):
                beside = os.listdir(self.path.parent) if self.path.parent.is_dir() else []
                near = difflib.get_close_matches(self.path.name, beside, 1, 0.8)
                cure = f"Did you mean {near[0]!r}?" if near else "Check the path."
                raise DataError(f"There is no file {self.name}. {cure}")
            protect(Path(origin))

    def _copy(self, stream: IO[bytes]) -> None:
        if isinstance(stream.read(0), str):
            raise DataError('The file is open as text. Open it with "rb", or give its path.')
        handle, name = tempfile.mkstemp(prefix="polysym-")
        self.path = Path(name)
        weakref.finalize(self, self.path.unlink, missing_ok=True)
        with open(handle, "wb") as copy:
            shutil.copyfileobj(stream, copy)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Turn the libraries' complaints about the file into ours."""
        try:
            yield
        except PolysymError:
            raise
        except _FAULTS as error:
            check_space(error)
            raise self.damaged(error) from error

    def damaged(self, error: BaseException) -> DataError:
        cause = getattr(error, "strerror", None) or str(error)[:200].strip(". \n")
        return DataError(f"Cannot read {self.name}: {cause}. Check the file, or export it again.")

    def format(self) -> str:
        """Tell "parquet", "workbook" or "text" by content, since a stream has no extension."""
        if self.path.is_dir():
            return "parquet"
        with self.path.open("rb") as file:
            magic = file.read(4)
        if magic == b"PK\3\4":
            with zipfile.ZipFile(self.path) as archive:
                if {"[Content_Types].xml", "content.xml"} & set(archive.namelist()):
                    return "workbook"
        return {b"PAR1": "parquet", b"\xd0\xcf\x11\xe0": "workbook"}.get(magic, "text")

    @contextmanager
    def stream(self) -> Iterator[tuple[IO[bytes], Callable[[], float]]]:
        """Open the decompressed bytes, with a function that gives the fraction read."""
        with self.path.open("rb") as file:
            magic, size = file.peek(8), max(self.path.stat().st_size, 1)
            openers: dict[bytes, Callable[[Any], Any]] = {
                b"\x1f\x8b": gzip.open,
                b"BZh": bz2.open,
                b"\xfd7zXZ": lzma.open,
                b"\x28\xb5\x2f\xfd": lambda raw: pa.CompressedInputStream(raw, "zstd"),
                b"PK\3\4": self._only_member,
                b"": lambda raw: raw,
            }
            opener = next(opener for key, opener in openers.items() if magic.startswith(key))
            with opener(file) as stream:
                yield stream, lambda: min(file.tell() / size, 1.0)

    def _only_member(self, file: IO[bytes]) -> IO[bytes]:
        archive = zipfile.ZipFile(file)
        names = [name for name in archive.namelist() if name[-1:] != "/" and "__MACOSX" not in name]
        if len(names) != 1:
            raise DataError(
                f"The archive {self.name} holds {listing(names) or 'nothing'}, not one table. "
                "Unzip it and give the path of one file."
            )
        return archive.open(names[0])
