"""A fit described once, as a list of blocks, and written out in any format."""
