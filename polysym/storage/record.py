"""The contents of a saved model."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from fractions import Fraction
from typing import Any

import numpy as np

from polysym.algebra.elimination import Vector
from polysym.algebra.expression import ARITY, Call, Expression, UserCall, walk
from polysym.algebra.wide import Wide
from polysym.analysis.fitted import Digest
from polysym.basis.ladder import GroupLadders, Ladder
from polysym.basis.layout import Product, lay_out
from polysym.basis.working import Basis
from polysym.design.rows import Survey
from polysym.errors import OptionError, listing
from polysym.estimators.estimator import Estimator
from polysym.formula.evaluate import evaluate
from polysym.formula.spec import Spec
from polysym.inference.families import Family
from polysym.inference.solution import Equalities, Inference, Solution, SumsOfSquares
from polysym.solve.absorption import Absorbed
from polysym.solve.groups import split_of


@dataclass(frozen=True)
class SavedModel:
    spec: Spec
    survey: Survey
    products: tuple[Product, ...]
    ladders: dict[int, Ladder | GroupLadders]
    restriction: tuple[Vector, ...] | None
    mixing: np.ndarray | None  # high and low parts, as are the coefficients
    precise_basis: bool
    coefficients: np.ndarray
    estimates: tuple[Fraction, ...]
    precise: bool
    weight_sum: float
    df_resid: int
    scale: float
    squares: SumsOfSquares | None
    inference: Inference | None
    method: Estimator
    implicit_constant: np.ndarray | None
    family: Family | None
    deviance: float | None
    equalities: Equalities | None
    absorbed: Absorbed | None
    digest: Digest
    function_values: np.ndarray  # show whether the functions handed back are the fitted ones


# What is saved just as the solution holds it.
_SHARED = {field.name for field in fields(Solution)} - {"spec", "basis", "coefficients"}


def packed(solution: Solution, digest: Digest) -> SavedModel:
    basis, mixing = solution.basis, solution.basis.mixing
    return SavedModel(
        spec=solution.spec,
        products=basis.layout.products,
        ladders=basis.ladders,
        restriction=basis.restriction,
        mixing=None if mixing is None else np.array([mixing.high, mixing.low]),
        precise_basis=basis.precise,
        coefficients=np.array([solution.coefficients.high, solution.coefficients.low]),
        digest=digest,
        function_values=_function_values(solution.spec, solution.survey),
        **{name: getattr(solution, name) for name in _SHARED},
    )


def unpacked(saved: SavedModel, env: Mapping[str, Any]) -> Solution:
    """Rebuild the solution. Parts that do not belong together raise `ValueError`."""
    layout = lay_out(saved.spec.columns, split_of(saved.ladders))
    mixing = None if saved.mixing is None else Wide(*saved.mixing)
    basis = Basis(layout, saved.ladders, saved.restriction, mixing, saved.precise_basis)
    sizes = (layout.products, (2, basis.size), len(layout.columns))
    if sizes != (saved.products, saved.coefficients.shape, len(saved.estimates)):
        raise ValueError("its terms and coefficients do not match")
    levels = [(len(column.levels or ()),) for column in saved.spec.absorbed]
    if levels != [own.shape for own in (saved.absorbed.values if saved.absorbed else ())]:
        raise ValueError("its absorbed effects and their levels do not match")
    spec = replace(saved.spec, functions=_functions(saved.spec, env))
    found = _function_values(spec, saved.survey)
    if not np.allclose(found, saved.function_values, rtol=1e-9, atol=0, equal_nan=True):
        raise OptionError(
            f"In env, {listing(list(spec.functions), 'or')} gives other values than the function "
            "that the model was fitted with. Hand back the same one."
        )
    shared = {name: getattr(saved, name) for name in _SHARED}
    return Solution(spec=spec, basis=basis, coefficients=Wide(*saved.coefficients), **shared)


def _parts(spec: Spec) -> list[Expression]:
    trees = [spec.response, *spec.expressions]
    return [part for tree in [*trees, spec.weights] if tree for part in walk(tree)]


def _function_values(spec: Spec, survey: Survey) -> np.ndarray:
    """Evaluate each of the user's functions at the ends of its variables' ranges."""
    inputs = {c.name: np.array(survey.ranges.get(c.name, (0, 0))) for c in spec.inputs}
    calls = [part for part in _parts(spec) if isinstance(part, UserCall)]
    return np.array([evaluate(call, inputs, spec) for call in calls], dtype=float)


def _functions(spec: Spec, env: Mapping[str, Any]) -> dict[str, Any]:
    parts = _parts(spec)
    if any(isinstance(p, Call) and ARITY.get(p.function) != len(p.arguments) for p in parts):
        raise ValueError("it names a function that formulas do not have")
    needed = list(dict.fromkeys(part.function for part in parts if isinstance(part, UserCall)))
    if missing := [name for name in needed if not callable(env.get(name))]:
        raise OptionError(
            f"The model's formula calls {listing(missing)}, and a saved model holds no code. "
            f"Hand it back with ps.load(path, env={{{missing[0]!r}: {missing[0]}}})."
        )
    return {name: env[name] for name in needed}
