"""One module for each kind of fit, behind the seam in `estimator.py`."""

from polysym.errors import OptionError
from polysym.estimators.estimator import Estimator
from polysym.estimators.least_squares import LeastSquares
from polysym.inference.covariances import Covariance


def checked_method(method: object, cov: Covariance) -> Estimator:
    """Return the estimator that the user's `method=` names, if it can honour `cov`."""
    method = LeastSquares() if method is None else method
    if not isinstance(method, Estimator):
        raise OptionError(
            f"method={method!r} is not known. Use one such as ps.Ridge() or "
            'ps.Robust("huber"), with the brackets, or leave it out for least squares.'
        )
    if cov.robust and method.covariance_refusal:
        raise OptionError(method.covariance_refusal)
    return method
