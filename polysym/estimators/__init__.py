"""One module for each kind of fit, behind the seam in `estimator.py`."""

from polysym.design.rows import Design
from polysym.errors import ModelError, OptionError, advice, hint
from polysym.estimators.constrained import Constraints, with_constraints
from polysym.estimators.estimator import Estimator
from polysym.estimators.glm import GLM
from polysym.estimators.least_squares import LeastSquares
from polysym.estimators.measured import Correlated, ErrorsInX
from polysym.estimators.within import Within
from polysym.inference.covariances import Covariance
from polysym.inference.families import checked_family


def checked_method(
    method: object, cov: Covariance, family: object = None, constraints: Constraints = None
) -> Estimator:
    """Return the estimator that the user's `method=` or `family=` names, if it can honour `cov`."""
    if chosen := checked_family(family):
        if method is not None:
            raise OptionError(
                advice("{} cannot be combined with {}: ", hint("family"), hint("method"))
                + "penalties, robust fits and descent are for a response with no family. Leave out "
                "one or the other."
            )
        method = GLM(chosen)
    method = LeastSquares() if method is None else method
    if not isinstance(method, Estimator):
        raise OptionError(
            f"method={method!r} is not known. Use one such as ps.Ridge() or "
            "ps.Robust(), with the brackets, or leave it out for least squares."
        )
    if cov.robust and method.covariance_refusal:
        raise OptionError(method.covariance_refusal)
    return with_constraints(method, constraints)


def suited(method: Estimator, design: Design) -> Estimator:
    """Return the estimator that fits a design in the way that the user asked for."""
    if (sigma := design.spec.sigma) and not method.takes_sigma:
        raise ModelError(
            advice("{} is for least squares, and cannot be combined with ", hint("sigma"))
            + advice("{}. Give {} of 1/sigma² instead.", repr(method), hint("weights"))
        )
    if sigma and not sigma.is_plain:
        own = Correlated() if sigma.correlated else ErrorsInX()
        if method not in (LeastSquares(), own):
            raise ModelError(
                f"{method!r} cannot be combined with {own!r}. Leave it out, or give sigma= only "
                "the response's own uncertainty in each row."
            )
        method = own
    if not design.spec.absorbed:
        return method
    if method != LeastSquares():
        name = design.spec.absorbed[0].name
        raise ModelError(
            f"Absorbed effects are for least squares, and cannot be combined with {method!r}. "
            f"Write them as terms, as in + C({name}), or fit by least squares."
        )
    return Within()
