"""A fit described once, as a list of elements, and written out in any format."""
