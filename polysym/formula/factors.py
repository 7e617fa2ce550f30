"""The factors of a formula: expressions, and calls such as `C`, `poly`, `bs` and `piecewise`."""

import ast
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from polysym.algebra.expression import Call, Expression, Number, Variable, call
from polysym.algebra.terms import count_terms, monomials
from polysym.formula import limits
from polysym.formula.evaluate import is_logical
from polysym.formula.interpret import WHOLE_FACTORS, Interpreter
from polysym.formula.source import FormulaSource, Place
from polysym.formula.splines import BreakRequest, SplineRequest, Unknown

CONTRASTS = {
    "Treatment": ["reference"],
    "Sum": ["omit"],
    "Poly": ["scores"],
    "Helmert": [],
    "Diff": [],
}
_SPLINE_OPTIONS = {
    "bs": ["df", "knots", "degree", "include_intercept", "lower_bound", "upper_bound"],
    "cr": ["df", "knots", "lower_bound", "upper_bound", "constraints"],
}


@dataclass(frozen=True)
class Coding:
    """The options of `C`: one of `CONTRASTS` with its arguments, or a matrix's rows."""

    contrast: str | None = "Treatment"
    arguments: tuple[Any, ...] = ()
    levels: tuple[Any, ...] | None = None


@dataclass(frozen=True, eq=False)
class TermPart:
    """One factor of a term. A bare column is a number or a category as its values decide."""

    label: str
    expression: Expression
    kind: Literal["bare", "number", "category", "spline", "offset"]
    base: str = ""  # its text before `**`
    coding: Coding = Coding()
    spline: SplineRequest | BreakRequest | None = None


@dataclass(frozen=True)
class Term:
    """A product of factors."""

    parts: tuple[TermPart, ...]
    expanded: bool = False  # made by `poly` or `degree=`, not written out
    squared: tuple[TermPart, ...] = ()  # raised to a power in an expansion of several variables
    generated: int = 0  # the `degree=` at which it first appears

    @property
    def label(self) -> str:
        return ":".join([part.label for part in self.parts]) or "Intercept"


def raised(part: TermPart, power: int) -> TermPart:
    if power == 1:
        return part
    label = f"I({part.base} ** {power})"
    return TermPart(label, call("power", part.expression, Number(float(power))), "number", label)


def expansion(
    bases: Sequence[TermPart],
    degree: int,
    interaction_only: bool = False,
    power: Callable[[TermPart, int], TermPart] = raised,
) -> list[tuple[Term, int]]:
    """Return each product of the bases up to a degree, with its degree, lowest first."""
    limits.check_degree(degree, "The model")
    if not degree:
        return []
    subject = f"A model of {len(bases):,} variables at degree {degree}"
    limits.check_terms(count_terms(len(bases), degree, interaction_only), subject)
    powers = [[power(base, k + 1) for k in range(degree)] for base in bases]
    terms = []
    for monomial in monomials(len(bases), degree, interaction_only):
        parts = tuple(powers[i][k - 1] for i, k in monomial)
        squared = tuple(bases[i] for i, k in monomial if k > 1 and len(bases) > 1)
        terms.append((Term(parts, True, squared), sum(k for _, k in monomial)))
    return terms


def _refuse_grouping(node: ast.expr, reader: Interpreter) -> None:
    """Refuse lme4's `(1 | g)`, which as "or" would fit another model."""
    match node:
        case ast.BinOp(a, ast.BitOr(), b) if not any(is_logical(reader.number(s)) for s in (a, b)):
            raise reader.place.error(
                'In brackets, | means "or": there are no random effects. For groups g, add C(g), '
                "absorb them as in y ~ x | g, or cluster the errors. For either of two "
                "true-or-false columns, write I(a | b)."
            )


class FactorReader:
    """Reads factors, giving the same `TermPart` for the same factor."""

    def __init__(self, source: FormulaSource, env: Mapping[str, Any]) -> None:
        self.source, self.env = source, env
        self.bases: list[TermPart] = []
        self.idle: list[TermPart] = []
        self._parts: dict[Any, TermPart] = {}

    def terms(self, code: str, place: Place) -> list[Term]:
        """Return a factor as one term, or `poly(...)` as all of its terms."""
        node, reader = self.source.parse(code, place), Interpreter(self.source, self.env, place)
        function = reader.function(node)
        if function == "offset" and isinstance(node, ast.Call):
            added = reader.number(reader.bind(node, "offset", ["x"])["x"])
            return [Term((self.unique(TermPart(self.source.label(code), added, "offset")),))]
        if function not in WHOLE_FACTORS:
            _refuse_grouping(node, reader)
            return [Term((self._plain(node, code, reader),))]
        assert isinstance(node, ast.Call)
        if function in ("poly", "polym"):
            return self._poly(node, code, reader)
        if function == "piecewise":
            return self._piecewise(node, code, reader)
        if function == "fp":
            return self._fp(node, code, reader)
        label = self.source.label(code)
        if function in _SPLINE_OPTIONS:
            return [Term((self.unique(_spline(node, function, label, reader)),))]
        return [Term((self.unique(_category(node, label, reader)),))]

    def counts(self, code: str, place: Place) -> tuple[TermPart, TermPart] | None:
        """Read `cbind(successes, failures)` as the share of successes, and the trials."""
        node, reader = self.source.parse(code, place), Interpreter(self.source, self.env, place)
        if reader.function(node) != "cbind" or not isinstance(node, ast.Call):
            return None
        if len(node.args) != 2 or node.keywords:
            raise place.error(
                "cbind() takes successes and failures. For several responses, use ps.fit_each."
            )
        successes, failures = map(reader.number, node.args)
        trials: Expression = call("add", successes, failures)
        match failures:
            case Call("subtract", (total, taken)) if taken == successes:
                trials = total
        share = TermPart(self.source.label(code), call("divide", successes, trials), "number")
        return share, TermPart("the number of trials", trials, "number")

    def unique(self, part: TermPart) -> TermPart:
        key = (part.expression, part.kind, part.coding, part.spline)
        return self._parts.setdefault(key, part)

    def _plain(
        self, node: ast.expr, code: str, reader: Interpreter, wrap: bool = False
    ) -> TermPart:
        expression, text = reader.number(node), self._text(node, code)
        inner = node
        if isinstance(node, ast.Call) and reader.function(node) == "I" and node.args:
            inner = node.args[0]
        base = text if inner is node else self._text(inner, code)
        if not isinstance(inner, ast.Name | ast.Attribute | ast.Call):
            base = f"({base})"
            text = f"I({text})" if wrap and inner is node else text
        if isinstance(expression, Variable):
            return self.unique(TermPart(text, expression, "bare", base))
        kind: Any = "category" if is_logical(expression) and not wrap else "number"
        return self.unique(TermPart(text, expression, kind, base))

    def _text(self, node: ast.expr, code: str) -> str:
        return self.source.label(code.encode()[node.col_offset : node.end_col_offset].decode())

    def _poly(self, node: ast.Call, code: str, reader: Interpreter) -> list[Term]:
        options = {self.source.name(k.arg or "**"): reader.literal(k.value) for k in node.keywords}
        arguments, place = list(node.args), reader.place
        if "degree" not in options and len(arguments) > 1:
            last = reader.number(arguments[-1])
            if isinstance(last, Number):
                options["degree"] = reader.literal(arguments.pop())
        degree, only = options.pop("degree", None), options.pop("interaction_only", False)
        if options.pop("raw", True) is not True:
            raise place.error("poly() always gives plain powers, accurately. Leave out raw=.")
        if options or not arguments or not _whole(degree) or not isinstance(only, bool):
            raise place.error(
                (f"poly() cannot take {next(iter(options))}=. " if options else "")
                + "poly() needs variables and a whole degree: poly(x, 3) or "
                "poly(a, b, degree=2), with interaction_only=True if you wish."
            )
        bases = []
        for argument in arguments:
            part = self._plain(argument, code, reader, wrap=True)
            if isinstance(part.expression, Number):
                raise place.error("poly() takes variables, then one degree.")
            bases.append(part)
        bases = list(dict.fromkeys(bases))
        self.bases += bases
        self.idle += bases if degree == 0 else []
        made = expansion(bases, int(degree), only, lambda part, k: self.unique(raised(part, k)))
        return [term for term, _ in made]

    def _piecewise(self, node: ast.Call, code: str, reader: Interpreter) -> list[Term]:
        """Give the powers of x, and for each break the powers whose coefficients change there."""
        bound = reader.bind(node, "piecewise", ["x"], ["degree", "breaks", "smooth"])
        base = self._plain(bound.pop("x"), code, reader, wrap=True)
        options = {name: reader.literal(given) for name, given in bound.items()}
        degree, breaks = options.get("degree", 1), options.get("breaks", ())
        smooth = options.get("smooth", 0 if degree else None)
        if not _whole(degree) or not (smooth is None or (_whole(smooth) and smooth < degree)):
            raise reader.place.error(
                "piecewise() needs a whole degree. smooth= counts the derivatives that are "
                "continuous at a break, so it is less than the degree; None allows jumps."
            )
        powers = range(0 if smooth is None else int(smooth) + 1, int(degree) + 1)
        given = breaks if isinstance(breaks, tuple) else (breaks,) * isinstance(breaks, str)
        places: list[tuple[str, Any, int]]
        if _whole(breaks) and breaks <= limits.BREAKS:
            unknown = Unknown(
                self.source.label(code), base.expression, base.base, int(breaks), powers
            )
            places = [(f"break{k + 1}", unknown, k) for k in range(unknown.count)]
        elif given and all(type(p) is str or _finite(p) for p in given):
            places = [(repr(place).removesuffix(".0"), place, 0) for place in given]
        else:
            raise reader.place.error(
                "breaks= takes a list of places, such as [3, 7] or ['2020-03-01'], or else how "
                f"many to estimate, up to {limits.BREAKS}."
            )
        self.bases.append(base)
        self.idle.append(base)
        made = expansion([base], int(degree), power=lambda part, k: self.unique(raised(part, k)))
        terms = [term for term, _ in made]
        for text, place, number in places:
            past = f"max({base.base} - {text}, 0)".replace("- -", "+ ")
            for power in powers:
                label = {0: f"I({base.base} >= {text})", 1: past}.get(
                    power, f"I({past} ** {power})"
                )
                terms.append(self._at_break(label, base, BreakRequest(place, power, number)))
        return terms

    def _fp(self, node: ast.Call, code: str, reader: Interpreter) -> list[Term]:
        bound = reader.bind(node, "fp", ["x"], ["m", "alpha", "keep"])
        base, label = self._plain(bound.pop("x"), code, reader, wrap=True), self.source.label(code)
        options = {name: reader.literal(given) for name, given in bound.items()}
        count, alpha, keep = options.get("m", 2), options.get("alpha"), options.get("keep", False)
        level = alpha is None or (_finite(alpha) and 0 < alpha < 1)
        if not (
            _whole(count) and 0 < count <= limits.FRACTIONAL_POWERS and level and keep in (0, 1)
        ):
            raise reader.place.error(
                f"fp() takes a variable and from 1 to {limits.FRACTIONAL_POWERS} powers, as in "
                "fp(x, 2). alpha=0.05 lets a test simplify it, and keep=True stops it at a line."
            )
        unknown = Unknown(label, base.expression, base.base, int(count), range(0), alpha, keep)
        labels = enumerate(unknown.placeholders)
        return [self._at_break(own, base, BreakRequest(unknown, 1, k)) for k, own in labels]

    def _at_break(self, label: str, base: TermPart, request: BreakRequest) -> Term:
        part = TermPart(label, base.expression, "spline", spline=request)
        return Term((self.unique(part),), expanded=True)


def _finite(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e308


def _whole(value: Any) -> bool:
    return type(value) in (int, float) and value >= 0 and value % 1 == 0


def _category(node: ast.Call, label: str, reader: Interpreter) -> TermPart:
    bound = reader.bind(node, "C", ["data"], ["contrast", "levels"])
    levels = reader.literal(bound["levels"]) if "levels" in bound else None
    if not isinstance(levels, tuple | None):
        raise reader.place.error("levels= takes a list, as in C(g, levels=['low', 'high']).")
    coding = Coding(levels=levels)
    if contrast := bound.get("contrast"):
        name = reader.function(contrast) or reader.dotted(contrast) or ""
        name = name.removeprefix("patsy.")
        if name in CONTRASTS:
            given = {}
            if isinstance(contrast, ast.Call):
                given = reader.bind(contrast, name, [], CONTRASTS[name])
            coding = Coding(name, tuple(map(reader.literal, given.values())), levels)
        elif (name in reader.env or not name) and isinstance(m := reader.literal(contrast), tuple):
            coding = Coding(None, m, levels)
        else:
            raise reader.place.error(
                f"The contrast must be {', '.join(CONTRASTS)} or a matrix, "
                "as in C(g, Treatment('b'))."
            )
    return TermPart(label, reader.number(bound["data"]), "category", coding=coding)


def _spline(node: ast.Call, function: str, label: str, reader: Interpreter) -> TermPart:
    bound = reader.bind(node, function, ["x"], _SPLINE_OPTIONS[function])
    argument = reader.number(bound.pop("x"))
    options = {name: v for name, given in bound.items() if (v := reader.literal(given)) is not None}
    centred = options.pop("constraints", None)
    if centred not in (None, "center"):
        raise reader.place.error("The only constraint that cr() takes is constraints='center'.")
    for name, value in options.items():
        values = value if name == "knots" and isinstance(value, tuple) else (value,)
        if not all(isinstance(v, int | float) and abs(v) < 1e308 for v in values) or (
            name in ("df", "degree") and not _whole(value)
        ):
            raise reader.place.error(f"{function}() cannot take {name}={value!r}.")
        numbers = tuple(map(int if name in ("df", "degree") else float, values))
        options[name] = numbers if name == "knots" else numbers[0]
    options["include_intercept"] = bool(options.get("include_intercept"))
    request = SplineRequest(function, centred=bool(centred), **options)
    limits.check_degree(request.degree, label)
    least = request.width_without_knots
    width = request.df if request.knots is None else least + len(request.knots)
    if width is None or width < max(least, 1) or request.df not in (None, width):
        raise reader.place.error(
            f"{function}() needs either df= of at least {max(least, 1)}, or knots=[...]."
        )
    limits.check_terms(width, label)
    return TermPart(label, argument, "spline", spline=request)
