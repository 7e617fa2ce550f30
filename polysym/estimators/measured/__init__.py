"""The fits for a `sigma=` that weights cannot express: a covariance matrix, or errors in x."""

from polysym.estimators.measured.correlated import Correlated
from polysym.estimators.measured.orthogonal import ErrorsInX

__all__ = ["Correlated", "ErrorsInX"]
