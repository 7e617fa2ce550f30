"""Draw the README's pictures: the Nile's annual flow (Cobb 1978; public domain) as a cubic.

python examples/readme_figures.py docs/images --typeset
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import statsmodels.api as sm
from PIL import Image, ImageOps

import polysym as ps

PAGE = r"""\documentclass{article}
\usepackage{amsmath, booktabs}
\pagestyle{empty}
\begin{document}
\[ %s \]
%s
\end{document}
"""


def typeset(fit, path):
    """Set the fit's equation and table with pdflatex, and crop the page to them."""
    # Left to float, the table would rise above the equation.
    page = PAGE % (fit.equation().latex(), r"\suppressfloats[t]" + ps.table(fit).latex())
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "page.tex").write_text(page, encoding="utf-8")
        for command in (
            ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "page.tex"],
            ["pdftoppm", "-png", "-r", "170", "-singlefile", "page.pdf", "page"],
        ):
            subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        with Image.open(Path(folder, "page.png")) as image:
            grey = image.convert("L")
    ink = grey.crop(ImageOps.invert(grey).getbbox())
    ImageOps.expand(ink, border=24, fill="white").save(path, optimize=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path())
    parser.add_argument("--typeset", action="store_true", help="needs pdflatex and pdftoppm")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)

    nile = sm.datasets.nile.load_pandas().data
    fit = ps.fit("volume ~ year + I(year**2) + I(year**3)", nile)
    fit.plot().figure.savefig(options.folder / "nile.png", dpi=130)
    print("Wrote", options.folder / "nile.png")
    if options.typeset:
        typeset(fit, options.folder / "typeset.png")
        print("Wrote", options.folder / "typeset.png")


if __name__ == "__main__":
    main()
