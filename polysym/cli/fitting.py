"""`polysym fit`."""

import json
import math
import re
from contextlib import ExitStack, suppress
from io import BytesIO
from pathlib import Path
from typing import Any

from pandas import NaT

import polysym as ps
from polysym.analysis.findings import findings
from polysym.analysis.findings.values import similar_levels
from polysym.cli.streams import print_bytes
from polysym.cli.uncertainties import stated
from polysym.cli.wording import with_flags
from polysym.design.sigma import with_sigma
from polysym.errors import OptionError, listing, warn
from polysym.formula.responses import split_responses
from polysym.inference.covariances import Covariance
from polysym.inference.statistics import statistics
from polysym.io.files import match_header
from polysym.output import replacing
from polysym.present.document import formats
from polysym.present.summary import render

_METHODS: dict[str, Any] = {  # each is imported only if it is asked for
    "ridge": lambda: ps.Ridge(),
    "lasso": lambda: ps.Lasso(),
    "elastic-net": lambda: ps.ElasticNet(),
    "mm": lambda: ps.Robust(),
    "huber": lambda: ps.Robust("huber"),
    "minimax": lambda: ps.Minimax(),
}


def run(
    table: Any,
    formula: str,
    by: tuple[str, ...],
    degree: Any,
    tolerance: float | None,
    select: Any,
    keep: tuple[str, ...],
    weights: str | None,
    sigma: tuple[str, ...],
    sigma_matrix: str | None,
    family: str | None,
    cov: str | None,
    cluster: tuple[str, ...],
    hac: Any,
    method: str | None,
    quantile: float | None,
    through: tuple[tuple[str, float], ...],
    slope: tuple[tuple[str, float], ...],
    constraints: tuple[str, ...],
    shape: tuple[Any, ...],
    within: tuple[str, str] | None,
    along: str | None,
    estimate: tuple[str, ...],
    calibrate: bool,
    accept: tuple[float, float] | None,
    unknowns: Any,
    sample: str | None,
    alpha: float,
    style: str,
    plot: str | None,
    report: str | None,
    save: str | None,
) -> None:
    options: dict[str, Any] = {"weights": weights, "cov": _covariance(cov, cluster, hac)}
    options |= {"family": family, "method": _method(method, quantile)}
    if with_sigma(weights, known := stated(sigma, sigma_matrix)) is not weights:
        options["sigma"] = known
    if (within and not shape) or (along and not (shape or through or slope)):
        raise OptionError("--within and --along describe a constraint, so give them with --shape.")
    ends: Any = within and tuple(map(_place, within))
    imposed: list[Any] = [ps.Through(_place(x), y, 0, along) for x, y in through]
    imposed += [ps.Through(_place(x), y, 1, along) for x, y in slope]
    if imposed := [*imposed, *constraints, *(ps.Shape(kind, along, ends) for kind in shape)]:
        options["constraints"] = imposed
    asked = _titled(estimate)
    if plot:
        _check_suffix("--plot", plot, (".png", ".pdf", ".svg", ".jpg"))
    if report:
        from polysym.present.report import SUFFIXES, program_for

        _check_suffix("--report", report, SUFFIXES)
        program_for(report)  # before a long fit
    if sample and unknowns is None:
        raise OptionError("--sample names a column of the unknowns, so give it with --unknowns.")
    marks, shown = dict(zip(("tolerance", "lowest"), accept or (), strict=False)), list[Any]()
    more: dict[str, Any] = {}
    if (keep and not select) or (select and "auto" in (degree, weights)):
        raise OptionError(
            "Give --keep with --select, and --select without --degree or --weights auto."
        )
    if tolerance is not None and degree != "auto":
        raise OptionError("--tolerance chooses the degree, so give it with --degree auto.")
    compares = weights == "auto" and not match_header("auto", table.header)
    fit: Any
    if many := bool(by) or _has_responses(formula, table):
        from polysym.cli import each

        if compares or select:
            raise OptionError("--weights auto and --select choose for one fit. Leave them out.")
        fit = ps.fit_each(formula, table, list(by), degree=degree, tolerance=tolerance, **options)
    elif compares:
        if degree == "auto":
            raise OptionError("--weights auto compares fits of one degree. Give it as --degree N.")
        options |= {"weights": None, "degree": degree, **marks}
        shown.append(ps.select_weights(formula, table, **options))
        fit = shown[0].fit
    elif degree == "auto":
        fit = ps.select_degree(formula, table, tolerance=tolerance, **options).fit
    elif select:
        top = 2 if degree is None else degree
        chosen = ps.select_terms(formula, table, top, select, keep=keep, alpha=alpha, **options)
        fit, shown = chosen.fit, [chosen]
        more["selection"] = [chosen.reason, *chosen.notes]
    else:
        fit = ps.fit(formula, table, degree=degree, **options)
    for finding in (
        () if many else similar_levels(fit._solution.spec)
    ):  # a script may never read the findings
        warn(str(finding))
    estimates = (each.estimate if many else ps.Fit.estimate)(fit, asked, alpha) if asked else None
    frames = {"steps" if select else "weightings": shown[0].table} if shown else {}
    frames |= (
        {}
        if estimates is None
        else {"estimates": estimates if many else estimates.rename_axis("name")}
    )
    for name, given in () if many else {"breaks": [alpha], "powers": []}.items():
        with suppress(ps.ModelError):  # the fit searched for none
            frames[name] = getattr(fit, name)(*given)
    reported: Any = fit
    if calibrate or accept or unknowns is not None:
        from polysym.cli import calibrating

        shown.append(reported := calibrating.calibration(fit, unknowns, sample, alpha, **marks))
        frames |= calibrating.tables(reported)
        if not many:
            more["valid_range"] = [x if math.isfinite(x) else None for x in reported.valid_range]
    if style == "json":
        document = _of_many(fit, alpha) if many else _document(fit, alpha)
        document |= more | {name: _records(frame) for name, frame in frames.items()}
        text = json.dumps(document, indent=2, ensure_ascii=False, allow_nan=False, default=str)
    else:
        text = (
            each.text(fit, style, alpha) if many else render(fit._fitted, style, alpha, with_flags)
        )
        if estimates is not None:
            listed = ps.table(estimates.dropna(axis=1, how="all"))
            text += f"\n\n{listed if style == 'text' else getattr(listed, style)()}"
        text += "".join(f"\n\n{getattr(formats, style)(each._elements())}" for each in shown)
    with ExitStack() as drafts:  # all are put in place, or none
        if plot:
            _draw(fit, drafts.enter_context(replacing(plot)), alpha)
        if save:
            fit.save(drafts.enter_context(replacing(save)))
        if report:
            reported.report(report, alpha=alpha)
    print_bytes(BytesIO(f"{text}\n".encode()))


def _has_responses(formula: str, table: Any) -> bool:
    """Say whether the left side is a sum. What is wrong with a formula is for the fit to say."""
    try:
        return len(split_responses(formula, table.header)[0]) > 1
    except ps.FormulaError:
        return False


def _place(text: str) -> Any:
    """Read a value, which stays text until its column's type is known, or several by name."""
    pairs = [part.partition("=") for part in text.split(",")]
    return {name.strip(): value.strip() for name, _, value in pairs} if "=" in text else text


def _titled(given: tuple[str, ...]) -> dict[str, str]:
    """Part each `--estimate` from its name. An = after a [ belongs to a term."""
    named = [re.fullmatch(r"([^=[]+)=(.*)", text, re.DOTALL) for text in given]
    pairs = [(n[1].strip(), n[2]) if n else (t, t) for n, t in zip(named, given, strict=True)]
    if len(dict(pairs)) < len(pairs):
        raise OptionError("Two of --estimate have the same name. Give each its own.")
    return dict(pairs)


def _check_suffix(flag: str, path: str, suffixes: tuple[str, ...]) -> None:
    if Path(path).suffix.lower() not in suffixes:
        raise OptionError(f"{flag} takes a name ending in {listing(suffixes, 'or')}, not {path!r}.")


def _method(name: str | None, quantile: float | None) -> Any:
    if name and quantile:
        raise OptionError("--method and --quantile are alternatives. Give just one of them.")
    return ps.Quantile(quantile) if quantile else name and _METHODS[name]()


def _covariance(cov: str | None, cluster: tuple[str, ...], hac: Any) -> str | Covariance | None:
    if sum(option is not None for option in (cov, cluster or None, hac)) > 1:
        raise OptionError("--cov, --cluster and --hac are alternatives. Give just one of them.")
    if hac is not None:
        return ps.HAC(None if hac == "auto" else hac)
    if len(cluster) > 2:
        raise OptionError("Errors are clustered in two ways at most. Give --cluster once or twice.")
    return ps.Cluster(*cluster) if cluster else cov


def _of_many(fits: "ps.Fits", alpha: float) -> dict[str, Any]:
    keys = _records(fits.statistics[[]])
    found = fits._each.answers("Describing", lambda _, fitted: _document(ps.Fit(fitted), alpha))
    documents = [{"key": keys[place]} | document for place, document in found.items()]
    return {"formula": fits.formula, "fits": documents, "failures": _records(fits.failures)}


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
        if value is NaT or (isinstance(value, float) and not math.isfinite(value))
        else value
        for key, value in record.items()
    }


def _draw(fit: ps.Fit, path: Path, alpha: float) -> None:
    from polysym.present.plots.sheet import blank

    figure = blank()
    fit.plot(figure, alpha=alpha)
    figure.savefig(path, dpi=200)
