"""What the searches for breaks and powers found, as tables."""

from collections.abc import Iterator
from dataclasses import asdict

import numpy as np
import pandas as pd

from polysym.algebra.expression import Variable
from polysym.analysis.prediction import critical_value
from polysym.design.encoding import from_numbers
from polysym.errors import ModelError, check_alpha
from polysym.formula.spec import Break, Input, Powers, Spec
from polysym.inference.linear import coefficient_tests, parameters
from polysym.inference.solution import Solution


def break_limits(solution: Solution, alpha: float) -> Iterator[tuple[Break, float, float, float]]:
    """Yield each estimated break with its standard error and limits."""
    column = solution.spec.reported.stop
    for each in (each for each in solution.spec.searched if isinstance(each, Break)):
        if each.is_join:
            error = coefficient_tests(solution, parameters(solution), "intervals").sd[column]
            reach, column = error * critical_value(alpha, solution.df_tests), column + 1
            yield each, error, each.place - reach, each.place + reach
        else:
            critical = -2 * np.log(1 - np.sqrt(1 - alpha))
            within = [place for place, ratio in each.profile if ratio <= critical]
            yield each, np.nan, min(within), max(within)


def searches_in(spec: Spec, name: str) -> list[Break | Powers]:
    """Return the searches that shaped a variable's curve."""
    own = {column.label for column in spec.columns if name in spec.variables_in(column)}
    return [each for each in spec.searched if own.intersection(each.labels)]


def search_p_value(search: Break | Powers, turns: bool = False) -> float:
    """Test that there was nothing to find or, if the curve `turns`, that one power would do.

    One power never turns. Unlike the fit's own tests, these allow for the search.
    """
    if isinstance(search, Break):
        return search.p_value
    omitted, _, single, *_ = search.candidates
    return max(omitted.p_value, single.p_value if turns and search.powers[1:] else 0.0)


def column_of(spec: Spec, each: Break) -> Input:
    """Return what turns a break's numbers into dates, if it is in a column of them."""
    own = spec.atoms[each.atom].arguments  # type: ignore[union-attr]
    return next((c for c in spec.inputs if (Variable(c.name),) == own), Input(""))


def break_table(solution: Solution, alpha: float) -> pd.DataFrame:
    check_alpha(alpha)
    rows: dict[tuple[str, int], list] = {}
    for each, error, *ends in break_limits(solution, alpha):
        column = column_of(solution.spec, each)
        place, low, high = from_numbers(column, [each.place, *ends])
        error = pd.to_timedelta(error, column.clock.unit) if column.clock else error
        number = 1 + sum(variable == each.variable for variable, _ in rows)
        rows[each.variable, number] = [place, error, low, high, each.p_value]
    if not rows:
        raise ModelError("This fit estimated no breaks. Ask for one: piecewise(x, 1, breaks=1).")
    index = pd.MultiIndex.from_tuples(rows, names=["variable", "break"])
    return pd.DataFrame(
        rows.values(), index, ["estimate", "std_error", "lower", "upper", "p_no_break"]
    )


def power_table(solution: Solution) -> pd.DataFrame:
    rows = [
        {"variable": each.variable, **asdict(candidate), "chosen": k == each.chosen}
        for each in solution.spec.searched
        if isinstance(each, Powers)
        for k, candidate in enumerate(each.candidates)
    ]
    if not rows:
        raise ModelError("This fit searched for no powers. Ask for them, as in y ~ fp(x, 2).")
    return pd.DataFrame(rows).set_index(["variable", "form"])
