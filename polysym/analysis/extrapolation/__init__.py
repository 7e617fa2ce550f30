"""Where the data are, and saying why a point is outside them."""
