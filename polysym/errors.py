"""Everything the package raises or warns of."""

import importlib
import sys
import warnings
from collections.abc import Sequence
from numbers import Real
from types import FrameType, ModuleType


class PolysymError(Exception):
    """Root of the package's errors. The message names the cause and the cure."""


class FormulaError(PolysymError, ValueError):
    """The formula cannot be read, or could mean more than one thing."""


class DataError(PolysymError, ValueError):
    """The table or file cannot be read, or cannot support the model."""


class LimitError(PolysymError, ValueError):
    """The request is past one of the stated limits."""


class OptionError(PolysymError, ValueError):
    """An argument has a value that the call does not take."""


class ModelError(PolysymError, ValueError):
    """The fit cannot answer this question."""


class MissingExtraError(PolysymError, ImportError):
    """An optional library or program is not installed."""


class PolysymWarning(UserWarning):
    """Root of the package's warnings."""


class ExtrapolationWarning(PolysymWarning):
    """An answer lies outside the fitted data."""


class PrecisionWarning(PolysymWarning):
    """A printed equation does not reproduce the fit."""


class AssumptionWarning(PolysymWarning):
    """An answer rests on an assumption that the fit itself does not make."""


class ConvergenceWarning(PolysymWarning):
    """An iterative method stopped short of the optimum."""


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
