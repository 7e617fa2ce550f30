"""Saved models: versioned JSON with no code and no rows. docs/saving.md gives the format."""

import hashlib
import json
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from polysym.analysis.fitted import Digest
from polysym.errors import DataError, PolysymError
from polysym.inference.solution import Solution
from polysym.output import replacing
from polysym.storage.codec import decode, encode
from polysym.storage.migrations import VERSION, migrated
from polysym.storage.record import SavedModel, packed, unpacked

FORMAT = "polysym model"
# What decoding raises on JSON of another shape.
_MISSHAPEN = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)


def save(solution: Solution, digest: Digest, path: str | PathLike[str]) -> None:
    model = encode(packed(solution, digest))
    document = {"format": FORMAT, "version": VERSION, "sha256": _checksum(model), "model": model}
    with replacing(path) as draft:
        draft.write_text(json.dumps(document, allow_nan=False) + "\n", encoding="ascii")


def load(path: str | PathLike[str], env: Mapping[str, Any]) -> tuple[Solution, Digest]:
    name = repr(str(path))
    try:
        document = json.loads(Path(path).expanduser().read_bytes())
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise DataError(f"{name} is not a polysym model. Pass a file that fit.save wrote.")
        if document["version"] > VERSION:
            raise DataError(
                f"{name} was saved by a newer polysym, in format {document['version']}; this one "
                f"reads up to format {VERSION}. Upgrade polysym."
            )
        if document["sha256"] != _checksum(document["model"]):
            raise ValueError("its contents have changed since it was saved")
        saved = decode(SavedModel, migrated(document["model"], document["version"]))
        return unpacked(saved, env), saved.digest
    except PolysymError:
        raise
    except OSError as error:
        raise DataError(f"Cannot read {name}: {error.strerror}. Check the path.") from error
    except _MISSHAPEN as error:
        raise DataError(
            f"{name} is damaged, or is not a saved model ({error}). "
            "Restore it from a copy, or fit and save again."
        ) from error


def _checksum(model: Any) -> str:
    return hashlib.sha256(json.dumps(model, sort_keys=True).encode()).hexdigest()
