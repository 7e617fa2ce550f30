"""Findings about the data's values: missing codes, misspelt levels and a 0/1 response."""

import unicodedata
from collections.abc import Iterable

import numpy as np

from polysym.design.rows import Block
from polysym.errors import advice, hint, listing, named_columns, or_in_words
from polysym.formula.spec import Input
from polysym.inference.finding import Finding
from polysym.inference.solution import Solution
from polysym.io.missing_codes import ColumnEnds, could_be_code
from polysym.io.options import option

_SHORTEST = 4  # letters: in codes such as AA and Aa, the case is the point


def missing_codes(solution: Solution, block: Block, whole: bool) -> list[Finding]:
    """Look at each numeric column that ends in such a number. `block` may be only a sample."""
    found = []
    for column in solution.spec.inputs:
        extremes = solution.survey.ranges.get(column.name, ())
        if column.levels is not None or column.clock or not any(map(could_be_code, extremes)):
            continue
        ends, values = ColumnEnds(), block.inputs[column.name]
        ends.add(values)
        if not whole:
            ends.add(np.setdiff1d(extremes, values))
        for suspect in ends.suspects():
            found.append(
                Finding(
                    "missing_code",
                    ("Column " if whole else "A sample of column ")
                    + named_columns([column.name])
                    + f" has {suspect}, so {suspect.code} may be a code for a missing value. "
                    "It was fitted as a number.",
                    advice(
                        "If it is a code, {}, or read a file with {}.",
                        or_in_words("replace it with NaN in a table", "leave its cells empty"),
                        option("missing", {column.name: [suspect.number]}),
                    ),
                )
            )
    return found


def similar_levels(columns: Iterable[Input]) -> list[Finding]:
    """Look for levels that differ only in case, width, spaces or a closing full stop."""
    found = []
    for column in columns:
        spellings: dict[str, list[str]] = {}
        for level in column.levels or ():
            if isinstance(level, str):
                plain = unicodedata.normalize("NFKC", level).casefold().rstrip(". ")
                spellings.setdefault(" ".join(plain.split()), []).append(level)
        for plain, levels in spellings.items():
            if len(levels) > 1 and sum(map(str.isalpha, plain)) >= _SHORTEST:
                where = f"{listing(levels)} in " + named_columns([column.name])
                message = where + " were fitted as separate levels."
                cure = "If they are one, spell it one way."
                found.append(Finding("similar_levels", message, cure))
                break
    return found


def is_binary(solution: Solution, block: Block) -> bool:
    assert block.response is not None
    return solution.survey.response_range == (0, 1) and not (block.response % 1).any()


def impossible_probabilities(solution: Solution, block: Block) -> list[Finding]:
    """The fitted values of a response of 0s and 1s are probabilities."""
    fitted = solution.fitted(block)
    beyond = np.abs(fitted - 0.5) - 0.5
    if beyond.max() < 1e-6:  # the mean of a group that is all 0s may round below 0
        return []
    worst = fitted[beyond.argmax()]
    shown = f"{worst:.{max(2, 1 - int(np.log10(beyond.max())))}f}"
    message = named_columns([solution.spec.response_label]) + (
        " is always 0 or 1, so the fitted values are "
        f"probabilities, but they leave that range and reach {shown}."
    )
    errors = "" if solution.cov.robust else ", with robust errors"
    cure = advice("Use logistic regression, with {}, ", hint("family", "binomial"))
    cure += f"or read only the average effects{errors}."
    return [Finding("binary", message, cure)]
