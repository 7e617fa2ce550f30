"""Frames by term remember their model, from which `ps.table` typesets the terms."""

from typing import Any, TypeVar

import pandas as pd

from polysym.formula.spec import Spec

Frame = TypeVar("Frame", pd.DataFrame, pd.Series)


class _Formula(str):
    """Text to pandas, which copies a frame's `attrs` at every step and writes them to files."""

    spec: Spec

    def __deepcopy__(self, memo: Any) -> "_Formula":
        return self

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return str, (str(self),)

    def __eq__(self, other: object) -> bool:  # so that frames of two fits, joined, keep neither
        return self.spec is getattr(other, "spec", None)


def with_spec(frame: Frame, spec: Spec) -> Frame:
    frame.attrs["polysym_formula"] = formula = _Formula(spec.formula)
    formula.spec = spec
    return frame


def spec_of(frame: pd.DataFrame | pd.Series) -> Spec | None:
    return getattr(frame.attrs.get("polysym_formula"), "spec", None)
