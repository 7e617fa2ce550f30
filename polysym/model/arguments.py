"""Arguments that several entry points read in the same way."""

from collections.abc import Mapping, Sequence
from typing import Any

from polysym.analysis.fitted import Fitted
from polysym.errors import FormulaError, OptionError
from polysym.model.results import Results


def several_fits(given: Sequence[Any], usage: str) -> tuple[list[Fitted], list[str] | None]:
    """Read fits given as `a, b`, in a list, or in a dict by title. Returns them and any titles."""
    titles = None
    if len(given) == 1 and isinstance(given[0], Mapping):
        titles, given = list(map(str, given[0])), list(given[0].values())
        if len(set(titles)) < len(titles):
            raise OptionError("Two of the fits have the same title. Give each its own.")
    else:
        given = [f for item in given for f in (item if isinstance(item, list | tuple) else [item])]
    if not given or not all(isinstance(each, Results) for each in given):
        raise OptionError(
            f"{usage} Pass several as a, b, in a list or in a dict by title, and options by name."
        )
    return [each._fitted for each in given], titles


def refuse_arrays(caller: str, formula: Any, data: Any) -> None:
    """Show those who pass x and y, as to NumPy or scikit-learn, how to name them."""
    if not any(isinstance(each, str) for each in (formula, data)):
        raise FormulaError(
            f"{caller} takes a formula first, as text, and then the data. For arrays x and y, "
            f'name them in a dict: {caller}("y ~ x", {{"x": x, "y": y}}).'
        )
