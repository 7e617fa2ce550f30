"""PRESS: the squared errors of predicting each row from all the others, with no refitting."""

import numpy as np

from polysym.inference.scores import NO_SLACK


def deleted_squares(residuals: np.ndarray, leverage: np.ndarray) -> np.ndarray:
    """Sum over the last axis. It is NaN if a row has leverage 1: the others cannot predict it."""
    return np.square(residuals / np.where(leverage < 1 - NO_SLACK, 1 - leverage, np.nan)).sum(-1)
