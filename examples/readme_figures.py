"""Make the README's pictures: the top of the Nile's report, and the gallery's table.

The Nile data are from Cobb (1978), and in the public domain. Needs pdflatex, pdftoppm and pandoc.

python examples/readme_figures.py docs/images
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import statsmodels.api as sm
from PIL import Image, ImageOps

import polysym as ps

THROUGH_THE_FIGURE = 0.552  # of the report's first page
ABOVE_THE_FOLIO = 0.9


def picture(pdf, path, share=1.0):
    """Save the ink on the top `share` of a PDF's first page."""
    subprocess.run(["pdftoppm", "-png", "-r", "150", "-singlefile", pdf, pdf], check=True)
    with Image.open(f"{pdf}.png") as page:
        top = page.convert("RGB").crop((0, 0, page.width, round(share * page.height)))
    ink = top.crop(ImageOps.invert(top).getbbox())
    ImageOps.expand(ink, border=24, fill="white").save(path, optimize=True)
    print("Wrote", path)


folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
folder.mkdir(parents=True, exist_ok=True)
with tempfile.TemporaryDirectory() as scratch:
    nile = sm.datasets.nile.load_pandas().data
    ps.fit("volume ~ year + I(year**2) + I(year**3)", nile).report(Path(scratch, "nile.pdf"))
    picture(Path(scratch, "nile.pdf"), folder / "report.png", THROUGH_THE_FIGURE)
    script = Path(__file__).parent / "gallery" / "paper_table.py"
    subprocess.run([sys.executable, script, scratch], check=True, stdout=subprocess.DEVNULL)
    picture(Path(scratch, "paper_table.pdf"), folder / "table.png", ABOVE_THE_FOLIO)
