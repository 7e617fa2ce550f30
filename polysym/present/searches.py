"""Sentences about the breaks and powers that were searched for, and what the search cost."""

import math

from polysym.analysis.searches import break_limits, column_of
from polysym.design.encoding import from_numbers
from polysym.formula.spec import Input, Powers
from polysym.inference.solution import Solution
from polysym.present.names import in_words
from polysym.present.numbers import format_number, format_p


def breaks_found(solution: Solution) -> list[str]:
    spec, said = solution.spec, []
    places: dict[tuple[str, float], list[str]] = {}
    for each, _, low, high in break_limits(solution, 0.05):
        shown = [_place(column_of(spec, each), x, high - low) for x in (each.place, low, high)]
        own = places.setdefault((each.variable, each.p_value), [])
        own.append("{} (95% CI {} to {})".format(*shown))
    for (variable, p_value), own in places.items():
        subject = f"breaks in {variable} are" if own[1:] else f"break in {variable} is"
        said.append(
            f"The {subject} estimated at {in_words(own)}; Davies's test of no break gives "
            f"{_p(p_value)}."
        )
    return said


def searches(solution: Solution) -> list[str]:
    spec, said = solution.spec, breaks_found(solution)
    said += [_powers(each) for each in spec.searched if isinstance(each, Powers)]
    if spent := sum(each.df for each in spec.searched):
        given = (each for each in spec.searched if each.df and not getattr(each, "is_join", False))
        held = sorted({"powers" if isinstance(each, Powers) else "jumps" for each in given})
        said.append(
            f"The search spent {spent} degree{'s' * (spent > 1)} of freedom, which the residual "
            "degrees of freedom and AIC count."
            + f" Standard errors take the chosen {in_words(held)} as given."
            * bool(held)
        )
    return said


def _powers(search: Powers) -> str:
    *simpler, largest = search.candidates
    tests = in_words([f"{_p(each.p_value)} against {each.form}" for each in simpler])
    chosen, count = search.candidates[search.chosen], len(search.powers)
    form = f"is {chosen.form}"
    if search.df:
        form += f", with power{'s' * (count > 1)} {in_words([f'{p:g}' for p in search.powers])}"
        form += " (0 is the logarithm)" * (0 in search.powers)
    how = f", by the closed test at level {search.alpha:g}" if search.alpha else ""
    return f"The term in {search.variable} {form}{how}; the best {largest.form} has {tests}."


def _p(value: float) -> str:
    return "p < 0.001" if value < 1e-3 else f"p = {format_p(value, 2)}"


def _place(column: Input, x: float, width: float) -> str:
    """Write a place to about a twentieth of its interval."""
    if column.clock:
        moment = from_numbers(column, x)
        daily = column.clock.unit == "days" and width >= 1 and column.clock.kind == "date"
        return str(moment.round("D").date() if daily else moment.round("s"))
    spare = math.floor(math.log10(abs(x))) - math.floor(math.log10(width)) if x and width > 0 else 4
    return format_number(x, min(max(spare + 2, 1), 8), keep_zeros=True)
