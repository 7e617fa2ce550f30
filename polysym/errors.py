"""Everything the package raises or warns of, and advice that each front end words for itself."""

import difflib
import importlib
import sys
import unicodedata
import warnings
from collections.abc import Callable, Collection, Sequence
from numbers import Integral, Real
from types import FrameType, ModuleType
from typing import Any, NamedTuple


class PolysymError(Exception):
    """Root of the package's errors. The message names the cause and the cure.

    An unknown keyword is Python's own `TypeError`.

    Examples
    --------
    >>> import polysym as ps
    >>> issubclass(ps.DataError, ps.PolysymError)
    True
    """


class FormulaError(PolysymError, ValueError):
    """The formula cannot be read, or could mean more than one thing.

    Examples
    --------
    >>> import polysym as ps
    >>> ps.fit("y ~ x +", {"x": [1, 2, 3], "y": [1, 3, 2]})
    Traceback (most recent call last):
    polysym.errors.FormulaError: ...
    """


class DataError(PolysymError, ValueError):
    """The table or file cannot be read, or cannot support the model.

    Examples
    --------
    >>> import polysym as ps
    >>> ps.fit("y ~ x", {"x": [1, 2, 3], "y": [1, 3, 2]}, degree=3)
    Traceback (most recent call last):
    polysym.errors.DataError: ...
    """


class LimitError(PolysymError, ValueError):
    """The request is past one of the stated limits.

    Examples
    --------
    >>> import polysym as ps
    >>> ps.terms(list("abcdefghij"), 20)
    Traceback (most recent call last):
    polysym.errors.LimitError: ...
    """


class OptionError(PolysymError, ValueError):
    """An argument has a value that the call does not take.

    Examples
    --------
    >>> import polysym as ps
    >>> ps.Robust("tukey")
    Traceback (most recent call last):
    polysym.errors.OptionError: kind='tukey' is not known. Use 'mm' or 'huber'.
    """


class ModelError(PolysymError, ValueError):
    """The fit cannot answer this question.

    Examples
    --------
    >>> import polysym as ps
    >>> ps.fit("y ~ x", {"x": [1, 2, 3], "y": [1, 3, 2]}).deviance
    Traceback (most recent call last):
    polysym.errors.ModelError: Only a fit with family= has a deviance...
    """


class MissingExtraError(PolysymError, ImportError):
    """An optional library or program is not installed. The message says how to get it.

    Examples
    --------
    >>> import polysym as ps
    >>> issubclass(ps.MissingExtraError, ImportError)
    True
    """


class PolysymWarning(UserWarning):
    """Root of the package's warnings.

    Examples
    --------
    >>> import polysym as ps
    >>> issubclass(ps.ExtrapolationWarning, ps.PolysymWarning)
    True
    """


class ExtrapolationWarning(PolysymWarning):
    """An answer lies outside the fitted data.

    Examples
    --------
    >>> import polysym as ps, warnings
    >>> data = {"x": [1, 2, 3], "y": [1, 3, 2]}
    >>> with warnings.catch_warnings(action="error", category=ps.ExtrapolationWarning):
    ...     ps.fit("y ~ x", data).predict(9)
    Traceback (most recent call last):
    polysym.errors.ExtrapolationWarning: ...
    """


class PrecisionWarning(PolysymWarning):
    """A printed equation does not reproduce the fit.

    Examples
    --------
    >>> import polysym as ps, warnings
    >>> data = {"x": [1, 2, 3], "y": [1, 3, 2]}
    >>> with warnings.catch_warnings(action="error", category=ps.PrecisionWarning):
    ...     print(ps.fit("y ~ log(x)", data).equation(digits=1))
    Traceback (most recent call last):
    polysym.errors.PrecisionWarning: ...
    """


class AssumptionWarning(PolysymWarning):
    """An answer rests on an assumption that the fit itself does not make.

    Examples
    --------
    >>> import polysym as ps, warnings
    >>> data = {"x": [1, 2, 3], "y": [1, 3, 2]}
    >>> with warnings.catch_warnings(action="error", category=ps.AssumptionWarning):
    ...     ps.fit("y ~ x", data, cov="HC1").intervals(2)
    Traceback (most recent call last):
    polysym.errors.AssumptionWarning: ...
    """


class ConvergenceWarning(PolysymWarning):
    """An iterative method stopped short of the optimum.

    Examples
    --------
    >>> import polysym as ps, warnings
    >>> data = {"x": [1, 2, 3], "y": [1, 3, 2]}
    >>> with warnings.catch_warnings(action="error", category=ps.ConvergenceWarning):
    ...     ps.fit("y ~ x", data, method=ps.GradientDescent(iterations=1))
    Traceback (most recent call last):
    polysym.errors.ConvergenceWarning: ...
    """


class Hint(NamedTuple):
    """Something that a message asks its reader to use."""

    option: str  # such as "cov", or "python" for words that only a Python programmer can act on
    value: Any  # None if the message names only the option
    python: str  # how Python's own messages spell it


class Advice(str):
    """A message in Python's words that keeps its hints through `+` and `str`, but no f-string."""

    parts: tuple[str | Hint, ...]

    def __new__(cls, *parts: str | Hint) -> "Advice":
        own = tuple(part for given in parts for part in getattr(given, "parts", [given]))
        made = super().__new__(cls, "".join(p.python if isinstance(p, Hint) else p for p in own))
        made.parts = own
        return made

    def __add__(self, other: str) -> "Advice":
        return Advice(self, other)

    def __radd__(self, other: str) -> "Advice":
        return Advice(other, self)

    def __str__(self) -> str:
        return self


def hint(option: str, value: Any = None, python: str | None = None) -> Advice:
    """Name an option in a message. Unless told otherwise, Python spells it `option=value`."""
    shown = f'"{value}"' if isinstance(value, str) else "" if value is None else value
    return Advice(Hint(option, value, python or f"{option}={shown}"))


def in_python(words: str) -> Advice:
    """Mark words that other front ends leave out."""
    return or_in_words(words, "")


def or_in_words(python: str, plain: str) -> Advice:
    """Give Python's way of saying something, and the words that other front ends use instead."""
    return hint("python", plain, python)


def named_columns(names: Sequence[str]) -> Advice:
    """Name columns of the data, which a report shows under their display names."""
    return hint("columns", tuple(names), listing(names))


def advice(template: str, *parts: object) -> Advice:
    """Put hints, or any text, at each `{}` of a literal template.

    >>> said = advice("Use {} or {}.", hint("cov", "HC3"), hint("weights"))
    >>> print(said, reworded(said, lambda each: each.value or each.option))
    Use cov="HC3" or weights=. Use HC3 or weights.
    """
    pairs = zip(template.split("{}"), (*map(str, parts), ""), strict=True)
    return Advice(*(part for pair in pairs for part in pair))


def reworded(message: object, word: Callable[[Hint], str]) -> str:
    """Return an error, a warning or a finding with each hint as a front end words it."""
    return "".join(word(p) if isinstance(p, Hint) else p for p in Advice(str(message)).parts)


def warn(message: str, category: type[PolysymWarning] = PolysymWarning) -> None:
    """Warn at the caller's own line, however deep in the package the cause lies."""
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__", "").split(".")[0] in ("polysym", "functools"):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def require(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional library, or say in one line how to get it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f'{purpose} needs {module.split(".")[0]}: run pip install ".[{extra}]" '
            "in the polysym folder."
        ) from error


def check_choice(name: str, value: object, choices: Sequence[str]) -> None:
    """Refuse an option that is not one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise OptionError(f"{name}={value!r} is not known. Use {listing(choices, 'or', 20)}.")


def is_whole(value: Any, least: float = 0) -> bool:
    """Whether an option is an integer, and not too small. True and False do not count."""
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least


def checked_whole(name: str, value: Any, least: int = 0, example: str = "") -> int:
    if not is_whole(value, least):
        such = example and f", such as {name}={example}"
        raise OptionError(f"{name}={value!r} must be a whole number, {least} or more{such}.")
    return int(value)


def check_alpha(alpha: object) -> None:
    """Refuse a significance level outside (0, 1)."""
    if not isinstance(alpha, Real) or not 0 < float(alpha) < 1:
        raise OptionError(
            f"alpha={alpha!r} must lie between 0 and 1: use alpha=0.05 for a 95% interval."
        )


def listing(items: Sequence[object], last: str = "and", most: int = 5) -> str:
    """Quote a few items for a message.

    >>> listing(["a", "b", 3])
    "'a', 'b' and 3"
    >>> listing(range(9), most=2)
    '0, 1 and 7 more'
    """
    shown = [repr(str(item)) if isinstance(item, str) else str(item) for item in items[:most]]
    if len(items) > most:
        shown.append(f"{len(items) - most:,} more")
    return f"{', '.join(shown[:-1])} {last} {shown[-1]}" if len(shown) > 1 else "".join(shown)


def nearest(name: str, names: Collection[str]) -> str | None:
    """Return the name that was most likely meant."""
    folded = {unicodedata.normalize("NFKC", other).casefold().strip(): other for other in names}
    close = difflib.get_close_matches(unicodedata.normalize("NFKC", name).casefold(), folded, 1)
    return folded[close[0]] if close else None


def no_column(name: str, header: Collection[str]) -> str:
    """Say that a column is absent, and what the table has instead."""
    near = nearest(name, header)
    has = f"It has {listing(list(header), most=12) or 'no columns'}."
    return f"The table has no column {name!r}. " + (f"Did you mean {near!r}?" if near else has)
