"""From flags to the options of `ps.fit`."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

import polysym as ps
from polysym.design.sigma import with_sigma
from polysym.errors import OptionError
from polysym.inference.covariances import Covariance
from polysym.present.names import in_words

_METHODS: dict[str, Any] = {  # each is imported only if it is asked for
    "ridge": lambda: ps.Ridge(),
    "lasso": lambda: ps.Lasso(),
    "elastic-net": lambda: ps.ElasticNet(),
    "mm": lambda: ps.Robust(),
    "huber": lambda: ps.Robust("huber"),
    "minimax": lambda: ps.Minimax(),
}


def fit_options(
    weights: str | None,
    sigma: tuple[str, ...],
    sigma_matrix: np.ndarray | None,
    family: str | None,
    cov: str | None,
    cluster: tuple[str, ...],
    hac: Any,
    method: str | None,
    quantile: float | None,
    **constraining: Any,
) -> dict[str, Any]:
    options: dict[str, Any] = {"weights": weights, "cov": _covariance(cov, cluster, hac)}
    options |= {"family": family, "method": _method(method, quantile)}
    if with_sigma(weights, known := uncertainties(sigma, sigma_matrix)) is not weights:
        options["sigma"] = known
    if imposed := _constraints(**constraining):
        options["constraints"] = imposed
    return options


def uncertainties(given: tuple[str, ...], matrix: np.ndarray | None = None) -> Any:
    """Return `sigma=`. One with no `NAME=` before it is the response's."""
    _at_most_one({"--sigma": bool(given), "--sigma-matrix": matrix is not None})
    if matrix is not None:
        return matrix
    named = [re.fullmatch(r"([^=<>!]+)=([^=].*)", text) for text in given]
    if len(given) <= 1 and not any(named):
        return given[0] if given else None
    pairs = zip(named, given, strict=True)
    found = dict((n[1].strip(), n[2].strip()) if n else ("y", text) for n, text in pairs)
    if len(found) < len(given):
        raise OptionError("Give --sigma once for the response, and as NAME=EXPR for a predictor.")
    return found


def _covariance(cov: str | None, cluster: tuple[str, ...], hac: Any) -> str | Covariance | None:
    _at_most_one({"--cov": bool(cov), "--cluster": bool(cluster), "--hac": hac is not None})
    if hac is not None:
        return ps.HAC(None if hac == "auto" else hac)
    if len(cluster) > 2:
        raise OptionError("Errors are clustered in two ways at most. Give --cluster once or twice.")
    return ps.Cluster(*cluster) if cluster else cov


def _method(name: str | None, quantile: float | None) -> Any:
    _at_most_one({"--method": bool(name), "--quantile": bool(quantile)})
    return ps.Quantile(quantile) if quantile else name and _METHODS[name]()


def _constraints(
    through: tuple[tuple[str, float], ...],
    slope: tuple[tuple[str, float], ...],
    constraints: tuple[str, ...],
    shape: tuple[Any, ...],
    within: tuple[str, str] | None,
    along: str | None,
) -> list[Any]:
    if (within and not shape) or (along and not (shape or through or slope)):
        raise OptionError("--within and --along describe a constraint, so give them with --shape.")
    ends: Any = within and tuple(map(_place, within))
    return [
        *(ps.Through(_place(x), y, 0, along) for x, y in through),
        *(ps.Through(_place(x), y, 1, along) for x, y in slope),
        *constraints,
        *(ps.Shape(kind, along, ends) for kind in shape),
    ]


def _place(text: str) -> Any:
    """Read a value, which stays text until its column's type is known, or several by name."""
    pairs = [part.partition("=") for part in text.split(",")]
    return {name.strip(): value.strip() for name, _, value in pairs} if "=" in text else text


def _at_most_one(given: Mapping[str, bool]) -> None:
    if sum(given.values()) > 1:
        raise OptionError(f"{in_words(list(given))} are alternatives. Give just one of them.")
