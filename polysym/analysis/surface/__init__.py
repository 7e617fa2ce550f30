"""Response surfaces: the fit as a function of several variables, the others held still."""
