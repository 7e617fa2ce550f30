"""Saved models: versioned JSON with no code and no rows. docs/saving.md gives the format."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from polysym.analysis.fitted import Digest
from polysym.errors import DataError, PolysymError
from polysym.output import replacing
from polysym.solve.solution import Solution
from polysym.storage.codec import decode, encode
from polysym.storage.record import SavedModel, packed, unpacked

FORMAT = "polysym model"
VERSION = 1

_PARTS = re.compile(rb'"(?:[^"\\]|\\.)*"(?:: )?|[{}]|[^"{}]+')  # keys, strings, braces, the rest


def save(solution: Solution, digest: Digest, path: str | PathLike[str]) -> None:
    model = json.dumps(encode(packed(solution, digest)), allow_nan=False)
    head = json.dumps({"format": FORMAT, "version": VERSION, "sha256": _text_hash(model.encode())})
    with replacing(path) as draft:
        draft.write_text(f'{head[:-1]}, "model": {model}}}\n', encoding="ascii")


def load(path: str | PathLike[str], env: Mapping[str, Any]) -> tuple[Solution, Digest]:
    name = repr(str(path))
    try:
        document = json.loads(text := Path(path).expanduser().read_bytes())
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise DataError(f"{name} is not a polysym model. Pass a file that fit.save wrote.")
        if document["version"] > VERSION:
            raise DataError(
                f"{name} was saved by a newer polysym, in format {document['version']}; this one "
                f"reads up to format {VERSION}. Upgrade polysym."
            )
        untouched = document["sha256"] == _text_hash(text.partition(b'"model": ')[2])
        if not untouched and document["sha256"] != _checksum(document["model"]):
            raise ValueError("its contents have changed since it was saved")
        saved = decode(SavedModel, document["model"])
        return unpacked(saved, env), saved.digest
    except PolysymError:
        raise
    except OSError as error:
        raise DataError(f"Cannot read {name}: {error.strerror}. Check the path.") from error
    except (
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        ArithmeticError,
        RecursionError,
    ) as error:
        raise DataError(
            f"{name} is damaged, or is not a saved model ({error}). "
            "Restore it from a copy, or fit and save again."
        ) from error


def _checksum(model: Any) -> str:
    return _text_hash(json.dumps(model).encode())


def _text_hash(text: bytes) -> str:
    """Hash an object's JSON as `sort_keys=True` would have written it.

    Writing out numbers is nearly all the work of saving, so the text is rearranged instead.
    """
    return hashlib.sha256(b"".join(_sorted_object(iter(_PARTS.findall(text)[1:])))).hexdigest()


def _sorted_object(parts: Iterator[bytes]) -> list[bytes]:
    """Take the parts up to an object's closing brace, and put its members in order of key."""
    members: dict[str, list[bytes]] = {}
    member: list[bytes] = []
    for part in parts:
        if part == b"}":
            break
        if part.endswith(b'": '):
            member = members[json.loads(part[:-2])] = []
        member += _sorted_object(parts) if part == b"{" else [part]
    ordered: list[bytes] = []
    for _, (*start, end) in sorted(members.items()):
        ordered += [b", ", *start, end.removesuffix(b", ")]
    return [b"{", *ordered[1:], b"}"]
