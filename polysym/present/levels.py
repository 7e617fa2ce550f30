"""When a category has too many levels to show, in a table or an equation."""

MOST_LEVELS = 10  # past this, a category's effects fold into one row or one symbol
