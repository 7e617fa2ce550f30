"""The model behind a statsmodels result, restated so that it means the same here."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from polysym.design.prepare import prepare
from polysym.design.replay import raw_matrix
from polysym.errors import ModelError, PolysymError, listing
from polysym.formula.source import mentions


class Imported(NamedTuple):
    """Arguments for a fit. `env` holds the constants and functions that patsy captured."""

    formula: str
    data: pd.DataFrame
    weights: np.ndarray | None
    env: dict[str, Any]


def import_model(results: Any) -> Imported:
    """Restate an OLS or WLS formula result, and prove that its design and response are the same."""
    from statsmodels.regression.linear_model import OLS, WLS

    model: Any = getattr(results, "model", None)
    if type(model) not in (OLS, WLS) or not hasattr(results, "df_resid"):
        raise ModelError(
            f"A {type(results).__name__} is not the result of an OLS or WLS fit. "
            "Pass smf.ols(formula, data).fit() or smf.wls(...).fit()."
        )
    frame, formula = getattr(model.data, "frame", None), getattr(model, "formula", None)
    if frame is None or not isinstance(formula, str) or model.exog is None:
        raise ModelError(
            "This result holds no formula and table: it was fitted to arrays, or its data were "
            "removed. Call ps.fit(formula, data) instead."
        )
    data = pd.DataFrame(frame)
    data = data.iloc[np.delete(np.arange(len(data)), getattr(model.data, "missing_row_idx", []))]
    # To patsy, all text is a category, with "10" before "9".
    text = [name for name, column in data.items() if pd.api.types.infer_dtype(column) == "string"]
    data = data.astype(dict.fromkeys(text, "category"))
    weights = np.array(model.weights, dtype=float) if np.any(model.weights != 1) else None
    info: Any = getattr(model.data, "model_spec", None) or getattr(model.data, "design_info", None)
    env = _captured(info, data)
    candidates = [formula]
    if hasattr(info, "factor_infos"):  # patsy's own terms, in which `x**2` has become `x`
        terms = [term.name() for term in info.terms if term.factors]
        start = "1" if len(terms) < len(info.terms) else "0"
        candidates.append(f"{model.endog_names} ~ {' + '.join([start, *terms])}")
    for candidate in candidates:
        if not (reason := _difference(imported := Imported(candidate, data, weights, env), model)):
            _refuse_other_estimates(results)
            return imported
    raise ModelError(
        f"This result cannot be refitted as the same model: {reason}\n"
        f"Call ps.fit({formula!r}, data) for the model as polysym reads it."
    )


def _refuse_other_estimates(results: Any) -> None:
    """Compare with statsmodels' own least squares, which in calendar years is not the exact one."""
    from statsmodels.regression.linear_model import OLS

    response, columns = results.model.wendog, results.model.wexog
    for method in ("pinv", "qr"):
        with suppress(np.linalg.LinAlgError):
            plain = OLS(response, columns).fit(method=method).params
            gap = columns @ (np.asarray(results.params) - plain)
            if np.linalg.norm(gap) <= 1e-9 * np.linalg.norm(response):
                return
    raise ModelError(
        "These results are not least squares of their formula: their fitted values differ, as "
        "after fit_regularized. Call ps.fit with the terms that were kept, or with "
        "method=ps.Lasso(alpha), ps.Ridge(alpha) or ps.ElasticNet(alpha)."
    )


def _captured(info: Any, data: pd.DataFrame) -> dict[str, Any]:
    env = {}
    for factor, details in getattr(info, "factor_infos", {}).items():
        scope = details.state["eval_env"].namespace
        values, called = mentions(factor.name())
        for name in (*called, *(name for name in values if name not in data.columns)):
            value = scope.get(name)
            if value is not None and not getattr(value, "__module__", "").startswith("patsy"):
                env[name] = value
    return env


def _difference(imported: Imported, model: Any) -> str | None:
    """Say how the restated model differs from the one that statsmodels fitted."""
    try:
        design = prepare(imported.formula, imported.data, env=imported.env, check_estimable=False)
    except PolysymError as error:
        return str(error)
    block, _ = design.rows.gather("A comparison")
    ours, theirs = design.spec.labels, list(model.exog_names)
    if block.size != len(model.endog):
        return f"it has {len(model.endog):,} rows, and the table now gives {block.size:,}."
    if ours != theirs:
        return f"it has the columns {listing(theirs, most=8)}, not {listing(ours, most=8)}."
    assert block.response is not None
    own = np.column_stack([raw_matrix(design.spec, block), block.response])
    other = np.column_stack([model.exog, model.endog])
    # patsy computes in each column's own type, which may be single precision.
    single = any(dtype == np.float32 for dtype in imported.data.dtypes)
    slack = (1e-5 if single else 1e-9) * (np.abs(own) + 1e-3 * np.abs(own).max(axis=0))
    same = (np.abs(own - other) <= slack).all(axis=0)
    if same.all():
        return None
    if design.spec.mixtures:
        return "polysym scales a mixture's rounded shares to their total."
    names = [name for name, ok in zip([*ours, model.endog_names], same, strict=True) if not ok]
    return (
        f"its values of {listing(names)} are not those of the formula. patsy reads ^ as exclusive "
        "or, lets integer powers overflow, and centres on rows that it later drops; or the table "
        "has changed since the fit."
    )
