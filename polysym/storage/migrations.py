"""Bringing an older file's JSON up to the current format, one version at a time.

These steps know only the file's names, so that no change to the code can reach them.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from polysym.storage.codec import decode, encode

Record = dict[str, Any]


def _from_1(record: Record) -> Record:
    """Format 2 adds facts of the rows, which a format 1 file can no longer supply."""
    match record["record"]:
        case "Input":
            return record | {"unit": None}
        case "Survey":
            return record | {"indicators": [], "singletons": 0}
        case "Spec":
            record = record | {"sigma": None, "mixtures": [], "searched": []}
            return record | {"absorbed": [], "unsettled": [], "link": None, "offset": None}
        case "Errors":
            return record | {"largest": "nan"}
        case "Clock":
            return record | {"shifting": False}
        case "Cluster":
            return record | {"second": None, "counts": []}
        case "HAC":
            return record | {"chosen": None}
        case "Digest":  # of where the data are, it kept only the largest leverage
            region: Record = {"record": "Region", "groups": [], "mixtures": [], "whitener": None}
            region |= {"reach": record["reach"], "ellipsoid": None, "candidates": None}
            return record | {"region": region, "press": None, "passing": None}
        case "SavedModel":
            added = dict.fromkeys(["implicit_constant", "absorbed", "family", "deviance"])
            return record | added | {"equalities": None} | _stated_inference(record)
    return record


def _stated_inference(model: Record) -> Record:
    """Format 1 left the scale, its df and the likelihood to follow from the sums of squares."""
    survey, ssr, given = model["survey"], float(model["ssr"]), model["uncertainty"]
    nobs = survey["nobs"]
    df = nobs - len(model["estimates"])
    stated = {
        "df_resid": df,
        "scale": ssr / nobs if given is None else ssr / df if df else "nan",
        "squares": {"record": "SumsOfSquares", "ssr": ssr, "ess": model["ess"]},
        "method": model["method"] or {"record": "LeastSquares"},
    }
    if given is None:
        return stated | {"inference": None}
    cov, sandwich = given["cov"], None
    if cov is not None:  # its covariance was of the working columns, and not the orthonormal ones
        triangle, covariance = (decode(np.ndarray, given[k]) for k in ("triangle", "covariance"))
        sandwich = encode(triangle @ covariance @ triangle.T)
    deviance = nobs * (math.log(2 * math.pi * ssr / nobs) + 1) if ssr else -math.inf
    inference = {
        "record": "Inference",
        "reduced": {"record": "ReducedRows", "triangle": given["triangle"], "response": None},
        "variance": stated["scale"],
        "df": given["df"],
        "llf": (survey["log_weight_sum"] - deviance) / 2,
        "cov": {"record": "HC", "kind": cov}
        if isinstance(cov, str)
        else cov or {"record": "Classical"},
        "sandwich": sandwich,
        "nested": None,
    }
    return stated | {"inference": inference}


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
