"""A fitted polynomial as an equation that reproduces it."""
