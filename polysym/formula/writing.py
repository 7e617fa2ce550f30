"""Writing the formula of a model that differs from the one that was typed."""

import re
from collections.abc import Iterable

from polysym.formula.spec import Column


def sides(formula: str) -> tuple[str, str]:
    """Part a formula at its ~, which may also stand inside a quoted name."""
    left = re.findall(r"""^(?:`[^`]*`|"[^"]*"|'[^']*'|[^~])*""", formula)[0]
    return left.strip(), formula[len(left) + 1 :].strip()


def sum_of_terms(columns: Iterable[Column]) -> str:
    terms = dict.fromkeys(column.term for column in columns)
    others = [re.sub(r'\bQ\("([^"`\\]+)"\)', r"`\1`", t) for t in terms if t != "Intercept"]
    return " + ".join(others if "Intercept" in terms else ["0", *others]) or "1"
