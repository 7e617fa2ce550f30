"""The passes over the rows that bind a formula to them."""
