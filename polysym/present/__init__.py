"""Text, LaTeX, HTML, code, plots and reports."""
