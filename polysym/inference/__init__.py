"""Covariances, tests and ANOVA, through statsmodels."""
