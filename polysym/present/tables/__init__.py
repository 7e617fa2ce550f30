"""Tables of results, with numbers by significant digits, in text, HTML, Markdown and LaTeX."""
