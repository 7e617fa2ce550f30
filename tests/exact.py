"""Least squares in rational arithmetic: an oracle that never rounds and shares no code."""

import math
from fractions import Fraction

import numpy as np


def rationals(values):
    """Return the exact values of some numbers, in an array that supports powers and products."""
    return np.array([Fraction(value) for value in np.asarray(values).tolist()], dtype=object)


def powers(values, exponents):
    values = rationals(values)
    return [values**k for k in exponents]


def inverse(matrix):
    size = len(matrix)
    rows = np.hstack([matrix, np.eye(size, dtype=int).astype(object)]) * Fraction(1)
    for k in range(size):
        rows[k] /= rows[k, k]
        for i in set(range(size)) - {k}:
            rows[i] -= rows[i, k] * rows[k]
    return rows[:, size:]


def root(value):
    """Return the square root of a rational that may lie outside the doubles."""
    shift = (value.numerator.bit_length() - value.denominator.bit_length()) // 2
    return math.ldexp(math.sqrt(value / Fraction(4) ** shift), shift)


class ExactFit:
    def __init__(self, columns, y, weights=None):
        self.X, y = np.column_stack(columns), rationals(y)
        self.weights = rationals(np.ones(len(y)) if weights is None else weights)
        weighted = self.X.T * self.weights
        self.bread = inverse(weighted @ self.X)
        self.beta = self.bread @ (weighted @ y)
        self.resid = y - self.X @ self.beta
        self.ssr = (self.weights * self.resid**2).sum()
        self.df = len(y) - len(columns)
        self.cov = self.bread * (self.ssr / max(self.df, 1))

    @property
    def params(self):
        return self.beta.astype(float)

    @property
    def bse(self):
        return np.array([root(variance) for variance in self.cov.diagonal()])

    @property
    def fitted(self):
        return (self.X @ self.beta).astype(float)


def digits(values, truth):
    """Return the correct digits of the worst value, at most 15."""
    values, truth = np.asarray(values, dtype=float), np.asarray(truth, dtype=float)
    errors = np.abs(values - truth) / np.where(truth == 0, 1, np.abs(truth))
    return -math.log10(max(errors.max(), 1e-15))
