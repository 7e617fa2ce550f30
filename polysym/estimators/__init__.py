"""One module for each kind of fit."""
