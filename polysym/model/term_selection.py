"""`ps.select_terms` and its result."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from polysym.analysis.selection.terms import CRITERIA, SelectedTerms, candidates, choose_terms
from polysym.design.passes.partitions import open_formula
from polysym.errors import OptionError, advice, check_alpha, check_choice, hint
from polysym.inference.covariances import Cov
from polysym.inference.families import FamilyName
from polysym.io.opening import opened
from polysym.io.progress import counting
from polysym.model.arguments import FitOptions, refuse_arrays
from polysym.model.selection import Chosen

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from polysym.present.document.elements import Element


class TermSelection(Chosen):
    """The steps that `ps.select_terms` took, and the fit that it chose.

    Its `table` has a row for each step up to the one `chosen`, and then the best step that was
    refused: the terms `added` and `dropped`, the number of `coefficients`, and the criteria.

    Attributes
    ----------
    terms : tuple of str
        Those chosen, without the intercept.
    exact : bool
        Whether every other model was ruled out.
    reason : str
        How they were chosen, in two sentences.
    notes : tuple of str
        Sentences on aliases, and on any cause to doubt the choice.

    Examples
    --------
    >>> import polysym as ps
    >>> data = {"x": range(1, 9), "y": [3, 5, 4, 8, 9, 15, 19, 28]}
    >>> ps.select_terms("y ~ x", data, degree=4).terms
    ('x', 'I(x ** 2)', 'I(x ** 3)')
    """

    def __init__(self, selected: SelectedTerms) -> None:
        self._selected: SelectedTerms = selected
        self.terms, self.exact = selected.terms, selected.exact
        self.reason, self.notes = selected.reason, selected.notes

    def plot(self, ax: Axes | None = None, *, names: Mapping[str, Any] | None = None) -> Axes:
        """Draw the criterion after each step.

        Parameters
        ----------
        ax : Axes, optional
            Where to draw, as in `Fit.plot`.
        names : dict, optional
            Display names, as in `Fit.equation`.

        Returns
        -------
        Axes
            Those drawn on.

        Examples
        --------
        >>> import polysym as ps
        >>> data = {"x": range(1, 9), "y": [3, 5, 4, 8, 9, 15, 19, 28]}
        >>> ax = ps.select_terms("y ~ x", data, degree=4).plot()
        """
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
    family: FamilyName | Any = None,
    cov: Cov = None,
    method: Any = None,
    constraints: Any = None,
    env: Mapping[str, Any] | None = None,
) -> TermSelection:
    """Find the terms that matter, keeping with each one the lower terms that it contains.

    Parameters
    ----------
    formula : str
        As in `ps.fit`, but with no `fp()` or estimated breaks.
    data : table
        Every model, the chosen one too, uses the rows that are complete in all the candidates.
    degree : int or None, default 2
        The candidates are the terms of `ps.fit` at this degree; with None, those written. They may
        outnumber the rows, and may have 1,000 coefficients. A category, an interaction with one or
        a spline comes and goes whole.
    by : {"bic", "aic", "aicc", "press", "p"}, default "bic"
        A criterion is minimised exactly where that is quick, and else stepwise from both ends.
        `"press"` is for least squares, and passes over a model with a row of leverage 1. `"p"`
        drops the weakest term while it is not significant, by the tests of `cov`; if the model of
        all candidates cannot be tested or has over 150 terms, it steps forward instead.
    keep : str or list of str, optional
        Terms that must stay, such as `"block"` or `"a:b"`. The intercept always does, and so do a
        mixture's linear terms.
    alpha : float, default 0.05
        The significance level of `by="p"`.
    weights, sigma, family, cov, method : optional
        As in `ps.fit`. A `method` with no likelihood or tests is refused.
    constraints : None
        Any are refused. Add them when you fit the chosen formula.
    env : dict, optional
        As in `ps.fit`.

    Returns
    -------
    TermSelection
        The steps, and the chosen `fit`.

    Notes
    -----
    A step adds a term with those that it contains, or drops one with those that contain it. Steps
    are taken from the smallest model and from the largest. Branch and bound then tries to rule out
    every other model. For a quadratic it always can in five variables (three by PRESS, or with
    refitting), and often in more. Any better model that it finds is one more step.

    Least squares goes over the rows once, and cuts every model from that one factor, so files and
    Dask frames work. PRESS takes one more pass for each step. Other kinds of fit refit each model.

    Near a perfect fit every criterion rewards one more term. So if the candidates could fit all n
    rows, AIC's and BIC's penalties for k coefficients are multiplied by n / (n − k − 1), and k is
    held to two thirds of n.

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
    check_choice("by", by, tuple(CRITERIA))
    check_alpha(alpha)
    if constraints is not None:
        why = "Terms are chosen without {}. Add them when you fit the chosen formula."
        raise OptionError(advice(why, hint("constraints")))
    options, data = FitOptions.checked(weights, sigma, family, cov, method, env=env), opened(data)
    cov, method = options.cov, options.method
    plan, _ = open_formula(formula, data, None, cov.clusters, env)
    design = candidates(partial(options.design, formula, data, check_estimable=False), degree)
    with counting("Choosing the terms"):
        return TermSelection(choose_terms(plan.formula, design, by, keep, alpha, cov, method))
