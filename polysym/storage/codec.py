"""Frozen records to JSON values and back, led and checked by their type annotations."""

import base64
import math
from collections.abc import Mapping
from fractions import Fraction
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

from polysym.storage.schema import RECORDS, TAGS, fields

_hints = cache(get_type_hints)
_NOT_FINITE = ("nan", "inf", "-inf")
_MOST_WRITTEN_OUT = 1000  # numbers in an array; decimal digits are slow to write and to read


def encode(value: Any) -> Any:
    """Each record becomes an object with its tag under "record"."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if isinstance(value, str | int | float | NoneType):
        return value
    if isinstance(value, Fraction):
        return f"{value.numerator:x}/{value.denominator:x}"  # Python limits long decimal integers
    if isinstance(value, np.ndarray) and value.size > _MOST_WRITTEN_OUT:
        packed = base64.b64encode(value.astype("<f8").tobytes()).decode()
        return {"shape": list(value.shape), "base64": packed}
    if isinstance(value, np.ndarray):
        return value.tolist() if np.isfinite(value).all() else [encode(part) for part in value]
    if isinstance(value, tuple | list):
        return [encode(part) for part in value]
    if isinstance(value, Mapping):
        return {str(key): encode(part) for key, part in value.items()}
    tag = TAGS[type(value)]
    return {"record": tag} | {key: encode(getattr(value, n)) for key, n in fields(tag).items()}


def decode(kind: Any, value: Any) -> Any:
    """Build a `kind` from its JSON value. Anything of another shape raises a built-in error."""
    origin, parts = get_origin(kind), get_args(kind)
    if isinstance(value, dict) and isinstance(value.get("record"), str) and kind is not Any:
        return _record(kind, value)
    if origin in (Union, UnionType):
        return decode(type(value) if type(value) in parts else parts[0], value)
    if origin is Literal:
        return parts[parts.index(value)]
    if origin is tuple:
        kinds = parts[:1] * len(value) if parts[-1] is ... else parts
        return tuple(decode(*pair) for pair in zip(kinds, _checked(list, value), strict=True))
    if origin in (dict, Mapping):
        return {parts[0](key): decode(parts[1], part) for key, part in value.items()}
    if kind is float:
        return float(value if value in _NOT_FINITE else _checked(int | float, value))
    if kind is Fraction:
        return Fraction(*(int(part, 16) for part in value.split("/")))
    if kind is np.ndarray and isinstance(value, dict):
        numbers = np.frombuffer(base64.b64decode(value["base64"]), "<f8")
        return numbers.astype(float).reshape(value["shape"])
    if kind is np.ndarray:
        return np.array(value, dtype=float)
    return value if kind is Any else _checked(kind, value)


def _record(kind: Any, value: dict[str, Any]) -> Any:
    tag = value["record"]
    record = RECORDS[tag][0]
    if not issubclass(record, kind):
        raise TypeError(f"a {tag} is out of place")
    hints = _hints(record)
    return record(**{name: decode(hints[name], value[key]) for key, name in fields(tag).items()})


def _checked(kind: Any, value: Any) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"expected {kind}, found {type(value).__name__}")
    return value
