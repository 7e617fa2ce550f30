"""Monomials, expressions and exact arithmetic. Knows nothing of data."""
