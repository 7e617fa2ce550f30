"""Typesetting the headings and term labels of a frame, which has no model to ask."""

import re
from collections.abc import Mapping
from dataclasses import replace

from polysym.present.names import math_name, math_text
from polysym.present.numbers import superscript
from polysym.present.tables.grid import Cell, Grid, words

R2 = Cell("R²", "R²", "R^{2}")
HEADINGS = {
    **{name: Cell(name, name, name) for name in "tF"},
    "p_value": Cell("p", "p", "p"),
    **dict.fromkeys(["rsquared", "r2"], R2),
    "rsquared_adj": Cell("Adjusted R²", "Adjusted R²", r"\text{Adjusted } R^{2}"),
    **{name: words(name.upper()) for name in ("aic", "bic", "rss", "rmse", "mse", "mae", "vif")},
    **{
        name: words(name.replace("_", " ").capitalize())
        for name in (
            *("term", "degree", "variable", "model", "estimate", "lower", "upper", "fit", "kind"),
            *(
                "test",
                "fitted",
                "start",
                "end",
                "statistic",
                "row",
                "in_range",
                "extrapolated",
                "leverage",
                "studentized",
                "pure_error",
                "reading",
                "trend",
            ),
        )
    },
    **{
        name: words(heading)
        for name, heading in {
            "std_error": "Std. error",
            "df_resid": "Residual df",
            "df_denom": "Error df",
            "sum_sq": "Sum of squares",
            "mean_sq": "Mean square",
            "coded": "Coded",
            "source": "Source",
            "eigenvalue": "Eigenvalue",
            "train_rmse": "Training RMSE",
            "test_rmse": "Test RMSE",
            "cv_rmse": "CV RMSE",
            "cv_se": "CV s.e.",
            "loo_rmse": "LOO RMSE",
            "lack_of_fit_p": "Lack-of-fit p",
            "cooks_distance": "Cook’s distance",
            "dffits": "DFFITS",
            "breusch_pagan": "Breusch–Pagan",
            "durbin_watson": "Durbin–Watson",
            "jarque_bera": "Jarque–Bera",
            "shapiro_wilk": "Shapiro–Wilk",
            "reset": "RESET",
            "ci_lower": "CI lower",
            "ci_upper": "CI upper",
            "pi_lower": "PI lower",
            "pi_upper": "PI upper",
        }.items()
    },
}

_NAME = r"""[^\W\d][\w.]*|Q\("[^"\\]*"\)|Q\('[^'\\]*'\)"""
_BASE = rf"(?P<name>{_NAME})|(?:np\.)?(?P<function>\w+)\((?P<argument>{_NAME})\)"
_FACTORS = re.compile(r"""(?:"[^"]*"|'[^']*'|\[[^\]]*\]|[^:])+""")
_LEVEL = re.compile(rf"(?:C\(({_NAME})(?:, Treatment\b.*)?\)|({_NAME}))\[(?:T\.)?(?![SDH]\.)(.*)\]")


def published(grid: Grid, headings: Mapping[str, str] | None = None) -> Grid:
    """Put words in place of the package's column names, and mathematics in place of its labels."""
    titles = [cell.text for cell in grid.header]
    by_term = grid.stubs == 1 and (
        titles[0] == "term"
        or (not titles[0] and any(re.match(r"Intercept$|I\(", row[0].text) for row in grid.body))
    )
    if by_term:
        titles[0] = "term"
        grid = replace(grid, body=tuple((term_cell(row[0].text), *row[1:]) for row in grid.body))
    elif grid.stubs and titles[0] == "test":
        body = tuple((HEADINGS.get(row[0].text, row[0]), *row[1:]) for row in grid.body)
        grid = replace(grid, body=body)
    known = HEADINGS | {name: words(shown) for name, shown in (headings or {}).items()}
    return replace(grid, header=tuple(known.get(title, words(title)) for title in titles))


def term_cell(label: str) -> Cell:
    """Typeset one of patsy's labels. What is not a product of powers and levels stays as it is.

    >>> term_cell('C(g)[T.b]:I(Q("flow rate") ** 2):np.log(x)').pretty
    '[g = b]·(flow rate)²·log(x)'
    """
    parts = _FACTORS.findall(label)
    factors = [cell for part in parts if (cell := _factor(part))]
    if label == "Intercept" or ":".join(parts) != label or len(factors) < max(len(parts), 1):
        return words(label)
    return words("·".join(f.pretty for f in factors), r" \cdot ".join(f.math for f in factors))


def _factor(text: str) -> Cell | None:
    if level := _LEVEL.fullmatch(text):
        name, value = _name(level[1] or level[2]), level[3]
        math = rf"\mathbf{{1}}[{name.math} = {math_text(value, 'unicode')}]"
        return words(f"[{name.pretty} = {value}]", math)
    power = re.fullmatch(r"I\((.+) \*\* ([0-9]{1,3})\)", text)
    if not (base := re.fullmatch(_BASE, power[1] if power else text)):
        return None
    cell = _name(base["name"] or base["argument"])
    if (function := base["function"]) and function not in ("C", "I"):
        cell = words(f"{function}({cell.pretty})", f"{math_text(function, 'unicode')}({cell.math})")
    elif power and not cell.pretty.isidentifier():
        cell = cell.within("(", ")")
    if power:
        return words(cell.pretty + superscript(int(power[2])), f"{cell.math}^{{{power[2]}}}")
    return cell


def _name(text: str) -> Cell:
    name = text[3:-2] if text.endswith(")") else text
    return words(name, math_name(name, "unicode"))
