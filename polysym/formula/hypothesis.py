"""Reading linear hypotheses that are written in a model's terms."""

import re
from collections.abc import Sequence
from fractions import Fraction
from functools import partial

import patsy

from polysym.errors import OptionError, listing
from polysym.formula.spec import Spec

_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹", "0123456789")


def read_hypothesis(
    spec: Spec, hypothesis: str | Sequence[str], verb: str = "test"
) -> list[list[Fraction]]:
    """Return a row for each equation: a multiple of every coefficient, then the sum's value."""
    unreadable = partial(_unreadable, spec, f"{verb} {hypothesis!r}")
    parts = [hypothesis] if isinstance(hypothesis, str) else hypothesis
    if not isinstance(parts, Sequence) or not all(isinstance(part, str) for part in parts):
        raise unreadable("it is not text")
    names = spellings(spec)
    longest_first = sorted(names, key=len, reverse=True)
    # Spaces are optional, and a name must not be the start or end of a longer word or number.
    choices = "|".join(r"\s*".join(map(re.escape, name)) for name in longest_first)
    pattern = rf"(?<![\w.])(?:{choices})(?![\w.\[(]|\s*(?:\*\*|:))"
    named: dict[str, list[int]] = {}

    def stand_in(match: re.Match[str]) -> str:
        named[key := f"_{len(named)}_"] = names[squeezed(match[0])]
        return key

    text = re.sub(pattern, stand_in, plain_powers(", ".join(parts)))
    if unknown := re.search(r"(?<![\w.])(?!_\d+_)[^\W\d][^=,+]*", text):
        written = re.sub(r"_\d+_", lambda key: spec.labels[named[key[0]][0]], unknown[0].strip())
        raise unreadable(f"{written!r} is not one of the terms")
    if not named:
        raise unreadable("it names no term")
    try:
        read = patsy.DesignInfo(list(named)).linear_constraint(text)
    except (patsy.PatsyError, ZeroDivisionError, RecursionError) as error:
        raise unreadable(getattr(error, "message", str(error))) from error

    rows = []
    for amounts, (value,) in zip(read.coefs, read.constants, strict=True):
        used = [(js, amount) for js, amount in zip(named.values(), amounts, strict=True) if amount]
        if len(used) > 1 and any(len(js) > 1 for js, _ in used):
            raise unreadable("a term with several coefficients must stand alone")
        for k in range(len(used[0][0])):
            row = [Fraction(0)] * len(spec.columns) + [Fraction(value)]
            for js, amount in used:
                row[js[k]] += Fraction(amount)
            rows.append(row)
    return rows


def spellings(spec: Spec) -> dict[str, list[int]]:
    """Map each way to write a coefficient or a whole term to its columns."""
    terms: dict[str, list[int]] = {}
    columns = list(enumerate(spec.columns))[spec.reported]
    for j, column in columns:
        terms.setdefault(column.term, []).append(j)
    exact = terms | {column.label: [j] for j, column in columns}
    bare = {re.sub(r"\bI\(([^+-]*? \*\* \d+)\)", r"\1", name): js for name, js in exact.items()}
    return {squeezed(plain_powers(name)): js for name, js in (bare | exact).items()}


def plain_powers(text: str) -> str:
    text = re.sub("[⁰¹²³⁴⁵⁶⁷⁸⁹]+", lambda power: "**" + power[0].translate(_SUPERSCRIPTS), text)
    return text.replace("^", "**")


def squeezed(text: str) -> str:
    return "".join(text.split())


def _unreadable(spec: Spec, task: str, cause: str) -> OptionError:
    labels = spec.labels[spec.reported]
    return OptionError(
        f"Cannot {task}: {cause}. Write linear equations such as "
        f'"{labels[-1]} = 0", with commas between, in {listing(labels, most=12)}.'
    )
