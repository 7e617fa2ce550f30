"""The model as a function of one variable: its slopes, roots and shape, with their uncertainty."""
