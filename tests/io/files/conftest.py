import io

import pytest

from polysym.io import files
from polysym.io.files import layout, text


@pytest.fixture
def read():
    """Read a file's content."""

    def read(content, **options):
        data = content.encode() if isinstance(content, str) else content
        return files.read(io.BytesIO(data), **options)

    return read


@pytest.fixture
def small_blocks(monkeypatch):
    """Make a file of a few lines as awkward as a huge one."""

    def shrink(chunk=40, sample=8):
        monkeypatch.setattr(text, "CHUNK_BYTES", chunk)
        monkeypatch.setattr(text, "TAIL_BYTES", 64)
        monkeypatch.setattr(layout, "SAMPLE_ROWS", sample)

    return shrink
