"""Saved models: versioned JSON with no code and no rows. docs/saving.md gives the format."""

import hashlib
import json
from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from polysym.analysis.each import FittedEach
from polysym.analysis.each.numbers import joined, numbers_of
from polysym.analysis.fitted import Digest, Fitted
from polysym.errors import DataError, PolysymError
from polysym.inference.solution import Solution
from polysym.io.tables import without_rows
from polysym.output import replacing
from polysym.storage.codec import decode, encode
from polysym.storage.migrations import VERSION, migrated
from polysym.storage.record import SavedModel, packed, unpacked

FORMAT = "polysym model"
# What decoding raises on JSON of another shape.
_MISSHAPEN = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)


def save(solution: Solution, digest: Digest, path: str | PathLike[str]) -> None:
    _write(encode(packed(solution, digest)), path)


def save_each(
    each: FittedEach, digest: Callable[[Fitted], Digest], path: str | PathLike[str]
) -> None:
    def keys(index: pd.Index) -> Any:
        return encode(index.to_frame().astype(object).where(pd.notna, None).to_numpy().tolist())

    model: Any = {"formula": each.formula, "by": each.by, "names": list(each.index.names)}
    model |= {"keys": keys(each.index), "failed": keys(each.failures.index)}
    model |= {"causes": list(map(without_rows, each.failures)), "time_types": each.time_types}
    saved = each.answers("Saving", lambda _, f: encode(packed(f.solution, digest(f))))
    _write(model | {"models": list(saved.values())}, path)


def _write(model: Any, path: str | PathLike[str]) -> None:
    document = {"format": FORMAT, "version": VERSION, "sha256": _checksum(model), "model": model}
    with replacing(path) as draft:
        draft.write_text(json.dumps(document, allow_nan=False) + "\n", encoding="ascii")


def load(path: str | PathLike[str], env: Mapping[str, Any]) -> Fitted | FittedEach:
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
        model = migrated(document["model"], document["version"])
        return _each(model, env) if "models" in model else _fitted(model, env)
    except PolysymError:
        raise
    except OSError as error:
        raise DataError(f"Cannot read {name}: {error.strerror}. Check the path.") from error
    except _MISSHAPEN as error:
        raise DataError(
            f"{name} is damaged, or is not a saved model ({error}). "
            "Restore it from a copy, or fit and save again."
        ) from error


def _fitted(model: Any, env: Mapping[str, Any]) -> Fitted:
    saved = decode(SavedModel, model)
    return Fitted(unpacked(saved, env), digest=saved.digest)


def _each(model: Any, env: Mapping[str, Any]) -> FittedEach:
    def index(keys: Any) -> pd.Index:
        frame, names = pd.DataFrame(keys, columns=model["names"]), model["names"]
        codes, levels = zip(*(own.factorize() for _, own in frame.items()), strict=True)  # unsorted
        every = pd.MultiIndex(levels, codes, names=names)
        return every if names[1:] else frame.set_index(names).index

    fits = dict(enumerate(_fitted(own, env) for own in model["models"]))
    if not 0 < len(fits) == len(model["keys"]):
        raise ValueError("its models and their keys do not match")
    failures = pd.Series(model["causes"], index(model["failed"]), object, "cause")
    numbers = joined({place: numbers_of(fitted) for place, fitted in fits.items()})
    keys = tuple(model["by"]), tuple(map(str, model["time_types"])), index(model["keys"])
    return FittedEach(model["formula"], *keys, failures, numbers, fits)


def _checksum(model: Any) -> str:
    return hashlib.sha256(json.dumps(model, sort_keys=True).encode()).hexdigest()
