"""Whether the rows can carry the model at all. Subtler aliasing is left to the solver."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from polysym.errors import DataError, advice, hint
from polysym.formula.spec import Column, Input


class Requirement(NamedTuple):
    """Columns that differ only by a polynomial in one atom: each needs a value of its own."""

    atom: int
    degrees: tuple[int, ...]  # of each column in the atom, sorted
    through_zero: bool  # all vanish where the atom is 0, so that value is of no use


def requirements(columns: Sequence[Column]) -> tuple[Requirement, ...]:
    """Return what a model requires of each atom's values, the greatest need first."""
    families: dict[tuple[int, Any, Any], set[Any]] = {}
    plain = set()
    for column in columns:
        atoms = {atom for monomial, _ in column.polynomial for atom, _ in monomial}
        if len(column.polynomial) == 1:
            plain.add((column.polynomial[0][0], column.contrasts))
        for atom in atoms:
            rests = {tuple(p for p in m if p[0] != atom) for m, _ in column.polynomial}
            if len(rests) == 1:
                powers = tuple(dict(m).get(atom, 0) for m, _ in column.polynomial)
                families.setdefault((atom, rests.pop(), column.contrasts), set()).add(powers)
    if any(not column.degree for column in columns):  # a category's columns span the constant
        plain.add(((), ()))
    found = set()
    for (atom, rest, contrasts), members in families.items():
        members |= {(0,)} if (rest, contrasts) in plain else set()
        degrees = tuple(sorted({max(powers) for powers in members}))
        found.add(Requirement(atom, degrees, all(min(powers) for powers in members)))
    return tuple(sorted(found, key=lambda demand: (-len(demand.degrees), demand)))


def check_values(
    needs: Sequence[Requirement],
    distinct: Sequence[frozenset[float]],
    labels: Sequence[str],
    rows: int,
) -> None:
    """Refuse a model that has more powers of a variable than the variable has values."""
    for atom, degrees, through_zero in needs:
        lost = through_zero and 0.0 in distinct[atom]
        have = len(distinct[atom]) - lost
        if have >= len(degrees):
            continue
        name, allowed = labels[atom], degrees[have - 1] if have else 0
        values = "distinct non-zero value" if lost else "distinct value"
        cure = f"Use degree {allowed} or lower" if allowed else f"Leave {name!r} out"
        raise DataError(
            f"The terms up to degree {degrees[-1]} in {name!r} need {len(degrees)} {values}"
            f"{'s' * (len(degrees) > 1)}, but the {rows:,} fitted row{'s' * (rows > 1)} "
            f"hold{'s' * (rows == 1)} {have} {values}{'s' * (have != 1)}. "
            f"{cure}, or add rows at new values of {name!r}."
        )


def check_identifiers(bare: Sequence[Input], rows: int) -> None:
    """Refuse text that differs in every row: it would fit anything, and is rarely a category."""
    for column in bare:
        if column.levels and len(column.levels) == rows > 5:
            raise DataError(
                f"{column.name!r} has different text in each of the {rows:,} rows, such as "
                f"{column.levels[0]!r}, so as a category it would fit anything. Leave it out, "
                "or convert it to numbers or dates."
            )


def check_rows(columns: Sequence[Column], rows: int, dropped: int) -> None:
    """Refuse a model with more coefficients than rows."""
    if len(columns) <= rows:
        return
    ridge = hint("method", "ridge", "method=ps.Ridge(1.0)")
    allowed = sorted(column.degree for column in columns)[rows] - 1
    raise DataError(
        f"The model has {len(columns):,} coefficients, but there are only {rows:,} rows"
        + (f" ({dropped:,} more were dropped)" if dropped else "")
        + (f". Use degree {allowed} or lower" if allowed > 0 else ". Use fewer terms")
        + advice(", add rows, or use a penalty such as {}.", ridge)
    )
