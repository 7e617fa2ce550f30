"""One module for each kind of fit, behind the seam in `estimator.py`."""

from polysym.errors import OptionError, advice, hint
from polysym.estimators.constrained import Constraints, with_constraints
from polysym.estimators.estimator import Estimator
from polysym.estimators.glm import GLM
from polysym.estimators.least_squares import LeastSquares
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
