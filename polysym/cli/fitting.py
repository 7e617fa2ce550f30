"""`polysym fit`."""

import math
import re
from contextlib import ExitStack, suppress
from io import BytesIO
from pathlib import Path
from typing import Any

import polysym as ps
from polysym.analysis.findings.values import similar_levels
from polysym.cli.as_json import as_json
from polysym.cli.options import fit_options
from polysym.cli.streams import print_bytes
from polysym.cli.wording import with_flags
from polysym.errors import OptionError, listing, warn
from polysym.formula.responses import split_responses
from polysym.io.files import match_header
from polysym.output import replacing
from polysym.present.document import formats
from polysym.present.summary import render


def run(
    table: Any,
    formula: str,
    by: tuple[str, ...],
    degree: Any,
    tolerance: float | None,
    select: Any,
    keep: tuple[str, ...],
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
    **flags: Any,
) -> None:
    options = fit_options(**flags)
    weights = options["weights"]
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
        from polysym.analysis.each.matching import key_columns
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
    for finding in similar_levels(
        key_columns(fit._each) if many else fit._solution.spec.predictors
    ):
        warn(str(finding))  # a script may never read the findings
    estimates = (each.estimate if many else ps.Fit.estimate)(fit, asked, alpha) if asked else None
    frames = {"steps" if select else "weightings": shown[0].table} if shown else {}
    if estimates is not None:
        frames["estimates"] = estimates if many else estimates.rename_axis("name")
    if not many:
        with suppress(ps.ModelError):  # the fit searched for none
            frames["breaks"] = fit.breaks(alpha)
        with suppress(ps.ModelError):
            frames["powers"] = fit.powers()
    reported: Any = fit
    if calibrate or accept or unknowns is not None:
        from polysym.cli import calibrating

        shown.append(reported := calibrating.calibration(fit, unknowns, sample, alpha, **marks))
        frames |= calibrating.tables(reported)
        if not many:
            more["valid_range"] = [x if math.isfinite(x) else None for x in reported.valid_range]
    if style == "json":
        text = as_json(fit, alpha, more | frames)
    else:
        text = (
            each.text(fit, style, alpha) if many else render(fit._fitted, style, alpha, with_flags)
        )
        if estimates is not None:
            listed = ps.table(estimates.dropna(axis=1, how="all"))
            text += f"\n\n{listed if style == 'text' else getattr(listed, style)()}"
        text += "".join(f"\n\n{getattr(formats, style)(part._elements())}" for part in shown)
    with ExitStack() as drafts:  # all are put in place, or none
        if plot:
            _draw(fit, drafts.enter_context(replacing(plot)), alpha)
        if save:
            draft = drafts.enter_context(replacing(save))
            if reported is fit:
                fit.save(draft)
            else:
                calibrating.save(fit, draft, **marks)
        if report:
            reported.report(report, alpha=alpha)
    print_bytes(BytesIO(f"{text}\n".encode()))


def _has_responses(formula: str, table: Any) -> bool:
    """Say whether the left side is a sum. What is wrong with a formula is for the fit to say."""
    try:
        return len(split_responses(formula, table.header)[0]) > 1
    except ps.FormulaError:
        return False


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


def _draw(fit: ps.Fit, path: Path, alpha: float) -> None:
    from polysym.present.plots.sheet import blank

    figure = blank()
    fit.plot(figure, alpha=alpha)
    figure.savefig(path, dpi=200)
