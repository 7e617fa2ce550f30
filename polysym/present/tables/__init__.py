"""Tables of results, in text, HTML, Markdown, LaTeX, Word and spreadsheets."""
