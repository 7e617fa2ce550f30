"""What `polysym fit --format json` prints."""

import json
import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

import polysym as ps
from polysym.analysis.findings import findings
from polysym.cli.wording import with_flags
from polysym.inference.statistics import statistics


def as_json(fit: "ps.Fit | ps.Fits", alpha: float, more: Mapping[str, Any]) -> str:
    """`more` holds further entries, of which frames become lists of records."""
    document = _document(fit, alpha) if isinstance(fit, ps.Fit) else _of_many(fit, alpha)
    for name, entry in more.items():
        document[name] = _records(entry) if isinstance(entry, pd.DataFrame) else entry
    return json.dumps(document, indent=2, ensure_ascii=False, allow_nan=False, default=str)


def _of_many(fits: "ps.Fits", alpha: float) -> dict[str, Any]:
    keys = _records(pd.DataFrame(index=fits._each.index))
    found = fits._each.answers("Describing", lambda _, fitted: _document(ps.Fit(fitted), alpha))
    documents = [{"key": keys[place]} | document for place, document in found.items()]
    return {"formula": fits.formula, "fits": documents, "failures": _records(fits._each.failures)}


def _document(fit: ps.Fit, alpha: float) -> dict[str, Any]:
    solution, equation = fit._solution, fit.equation()
    table, optional = fit.params.to_frame("estimate"), dict[str, Any](statistics(solution))
    if method := solution.method.describe():
        optional["method"] = method
    if solution.inference:
        table = fit.coefficients(alpha)
        optional |= {"fvalue": fit.fvalue, "f_pvalue": fit.f_pvalue}
        optional["covariance"] = solution.cov.describe(solution.df_tests)
    document = {
        "formula": fit.formula,
        "degree": fit.degree,
        "equation": str(equation),
        "latex": equation.latex(),
        "missing": solution.survey.missing,
        "alpha": alpha,
        "coefficients": _records(table.rename_axis("term")),
        **optional,
        "weights": solution.spec.weights_label,
        "notes": list(dict.fromkeys([*equation.notes, *solution.spec.notes])),
        "findings": [
            {"kind": each.kind, "message": with_flags(each.message), "cure": with_flags(each.cure)}
            for each in findings(fit._fitted)
        ],
    }
    return _without_nan(document)


def _records(frame: Any) -> list[dict[str, Any]]:
    frame = frame if any(frame.index.names) else frame.rename_axis("row")
    return list(map(_without_nan, frame.reset_index().to_dict("records")))


def _without_nan(record: dict[str, Any]) -> dict[str, Any]:
    """JSON has no NaN or infinity, so what is undefined becomes null."""
    return {
        key: None
        if value is pd.NaT or (isinstance(value, float) and not math.isfinite(value))
        else value
        for key, value in record.items()
    }
