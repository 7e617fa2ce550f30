"""The stated limits. Each is checked from a count, before anything is expanded or allocated."""

from polysym.errors import LimitError

DEGREE = 60
TERMS = 5_000  # besides the intercept
LEVELS = 1_000
BREAKS = 10  # that are estimated in one term
FRACTIONAL_POWERS = 4
CATEGORIES_IN_TERM = 8
FORMULA_LENGTH = 100_000
BRACKETS = 30
OPERATIONS = 100  # applied one upon another inside a factor
GATHERED = 8_000_000  # values of a large file or a Dask frame that are ever held at once
ABSORBED = 50_000_000  # the same, for a fit with absorbed effects, which cannot do without
LOAD_CURE = "fit a table in memory, from ps.read(path) or .compute()"


def check_degree(degree: int, subject: str) -> None:
    if degree > DEGREE:
        raise LimitError(
            f"{subject} has degree {_count(degree)}, and the limit is {DEGREE}. "
            "Lower the degree, or use a spline such as bs(x, df=10)."
        )


def check_terms(count: int, subject: str) -> None:
    if count > TERMS:
        raise LimitError(
            f"{subject} would have {_count(count)} terms, and the limit is {TERMS:,}. "
            "Lower the degree, or use fewer variables or interactions."
        )


def check_levels(count: int, name: str) -> None:
    if count > LEVELS:
        raise LimitError(
            f"{name!r} has {count:,} levels, and the limit for a category is {LEVELS:,}. "
            f"Absorb it, as in y ~ x | {name}, merge its rare levels, or leave it out if it "
            "identifies rows."
        )


def check_absorbed(rows: int, columns: int) -> None:
    if rows * columns > ABSORBED:
        raise LimitError(
            f"Absorbed effects need the rows in memory, and here are {rows:,} or more, of "
            f"{columns:,} columns, where the limit for a file or a Dask frame is {ABSORBED:,} "
            f"values. Use fewer rows, or {LOAD_CURE}."
        )


def check_gathered(rows: int, columns: int, purpose: str) -> None:
    if rows * columns > GATHERED:
        raise LimitError(
            f"{purpose} needs every row at once: {rows:,} rows of {columns:,} columns, where the "
            f"limit for a file or a Dask frame is {GATHERED:,} values. Use fewer rows, or "
            f"{LOAD_CURE}."
        )


def check_nesting(depth: int, limit: int, things: str) -> None:
    if depth > limit:
        raise LimitError(
            f"The formula nests {depth:,} {things}, and the limit is {limit}. "
            "Compute that part as a column of the table."
        )


def _count(number: int) -> str:
    return f"{number:,}" if number < 10**30 else "more than 1e30"
