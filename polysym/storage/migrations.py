"""Bringing an older file's JSON up to the current format, one version at a time.

These steps know only the file's names, so that no change to the code can reach them.
"""

from collections.abc import Callable
from typing import Any

Record = dict[str, Any]


def _from_1(record: Record) -> Record:
    """Format 2 adds facts of the rows, which a format 1 file can no longer supply."""
    added: dict[str, Record] = {
        "SavedModel": {"implicit_constant": None},
        "Uncertainty": {"nested": None},
    }
    added |= {"Input": {"unit": None}, "Clock": {"shifting": False}}
    if record["record"] == "Digest":  # of where the data are, it kept only the largest leverage
        region: Record = {"record": "Region", "groups": [], "mixtures": [], "whitener": None}
        added["Digest"] = {"region": region | {"reach": record["reach"]}}
    return added.get(record["record"], {}) | record


# The step at k takes each record of format k + 1, innermost first, to the next format.
STEPS: list[Callable[[Record], Record]] = [_from_1]
VERSION = len(STEPS) + 1


def migrated(model: Any, version: int) -> Any:
    for step in STEPS[range(1, VERSION + 1).index(version) :]:
        model = _each_record(step, model)
    return model


def _each_record(step: Callable[[Record], Record], value: Any) -> Any:
    if isinstance(value, list):
        return [_each_record(step, part) for part in value]
    if not isinstance(value, dict):
        return value
    inner = {key: _each_record(step, part) for key, part in value.items()}
    return step(inner) if isinstance(value.get("record"), str) else inner
