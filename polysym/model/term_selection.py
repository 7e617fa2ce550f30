"""`ps.select_terms` and its result."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from polysym.analysis.selection.terms import SelectedTerms, TermRequest, choose_terms
from polysym.design.passes.partitions import open_formula
from polysym.design.prepare import prepare
from polysym.design.sigma import with_sigma
from polysym.errors import OptionError, advice, hint
from polysym.estimators import checked_method
from polysym.inference.covariances import Covariance, checked_covariance
from polysym.io.opening import opened
from polysym.model.arguments import refuse_arrays
from polysym.model.selection import Chosen

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from polysym.present.document.elements import Element


class TermSelection(Chosen):
    """The steps of a search among terms, and the fit that it chose.

    Attributes
    ----------
    fit : Fit
        The chosen model, on the rows of the search.
    table : pandas.DataFrame
        A row for each step up to the one `chosen`, and then the best step that was refused.
    terms : tuple of str
        Those chosen, without the intercept.
    exact : bool
        Whether every other model was ruled out.
    reason : str
        How they were chosen, in two sentences.
    notes : tuple of str
        Sentences on aliases, and on any cause to doubt the choice.
    """

    def __init__(self, selected: SelectedTerms) -> None:
        self._selected: SelectedTerms = selected
        self.terms, self.exact = selected.terms, selected.exact
        self.reason, self.notes = selected.reason, selected.notes

    def plot(self, ax: Axes | None = None, *, names: Mapping[str, Any] | None = None) -> Axes:
        """Draw the criterion after each step."""
        from polysym.present.plots.selection import plot_steps

        return plot_steps(self._selected, ax, names)

    def _elements(self) -> list[Element]:
        from polysym.present.steps import step_elements

        return step_elements(self._selected)


def select_terms(
    formula: str,
    data: Any,
    degree: int | None = 2,
    by: Literal["bic", "aic", "aicc", "press", "p"] = "bic",
    *,
    keep: str | Sequence[str] = (),
    alpha: float = 0.05,
    weights: Any = None,
    sigma: Any = None,
    family: Any = None,
    cov: str | Covariance | None = None,
    method: Any = None,
    constraints: Any = None,
    env: Mapping[str, Any] | None = None,
) -> TermSelection:
    """Find the terms that matter, keeping with each one the lower terms that it contains.

    Parameters
    ----------
    formula, data, weights, sigma, family, cov, method, env
        As for `ps.fit`. Every model, the chosen one too, uses the rows that are complete in all
        the candidates. A `method` with no likelihood or tests is refused.
    constraints
        Refused, as are `fp()` and estimated breaks.
    degree : int or None
        The candidates are the terms of `ps.fit` at this degree; with None, those written. They
        may outnumber the rows, and may have 1,000 coefficients. A category, an interaction with
        one or a spline comes and goes whole.
    by : {"bic", "aic", "aicc", "press", "p"}
        A criterion is minimised exactly where that is quick, and else stepwise from both ends.
        `"press"` is for least squares, and passes over a model with a row of leverage 1. `"p"`
        drops the weakest term while it is not significant, by the tests of `cov`; if the model of
        all candidates cannot be tested or has over 150 terms, it steps forward instead.
        If the candidates could fit every row, models may have coefficients for two thirds of the
        rows, and AIC and BIC are corrected for small samples.
    keep : str or list of str
        Terms that must stay, such as `"block"` or `"a:b"`. The intercept always does, and so do
        a mixture's linear terms.
    alpha : float
        The significance level of `by="p"`.

    Returns
    -------
    TermSelection

    Examples
    --------
    >>> import polysym as ps
    >>> data = {"a": [1, 2, 3] * 4, "b": [1] * 3 + [2] * 6 + [3] * 3}
    >>> data["y"] = [5.1, 9.2, 7.0, 4.8, 8.9, 7.1, 5.2, 9.1, 6.8, 5.0, 8.9, 7.2]
    >>> chosen = ps.select_terms("y ~ a + b", data)
    >>> chosen.fit.formula, chosen.exact
    ('y ~ a + I(a ** 2)', True)
    """
    refuse_arrays("ps.select_terms", formula, data)
    if constraints is not None:
        why = "Terms are chosen without {}. Add them when you fit the chosen formula."
        raise OptionError(advice(why, hint("constraints")))
    cov, weights, data = checked_covariance(cov), with_sigma(weights, sigma), opened(data)
    method = checked_method(method, cov, family)
    plan, _ = open_formula(formula, data, None, cov.clusters, env)
    needs = {"clusters": cov.clusters, "reads": method.reads, "check_estimable": False}
    prepared = partial(prepare, formula, data, weights=weights, env=env, **needs)
    request = TermRequest(degree, by, keep, alpha, cov, method)
    return TermSelection(choose_terms(plan.formula, prepared, request))
