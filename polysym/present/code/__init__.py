"""A fitted polynomial as source code in other languages."""
