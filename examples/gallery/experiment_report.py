"""A designed experiment's report: three factors in a Box-Behnken design, to reduce an odour.

Data: John (1971), Statistical Design and Analysis of Experiments, as given in the first example
of SAS/STAT's RSREG procedure.

python examples/gallery/experiment_report.py [FOLDER]
"""

import sys
from pathlib import Path

import polysym as ps

RUNS = {
    "T": [40, 120, 40, 120, 40, 120, 40, 120, 80, 80, 80, 80, 80, 80, 80],
    "R": [0.3, 0.3, 0.7, 0.7, 0.5, 0.5, 0.5, 0.5, 0.3, 0.7, 0.3, 0.7, 0.5, 0.5, 0.5],
    "H": [4, 4, 4, 4, 2, 2, 6, 6, 2, 2, 6, 6, 4, 4, 4],
    "odour": [66, 39, 43, 49, 58, 17, -5, -40, 65, 7, 43, -22, -31, -35, -26],
}
INTRODUCTION = """
Fifteen runs of a Box–Behnken design sought the conditions under which a chemical has the least
unpleasant odour. The data are from John (1971).
"""

folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
folder.mkdir(parents=True, exist_ok=True)
fit = ps.fit("odour ~ T + R + H", RUNS, degree=2)
for suffix in (".pdf", ".html", ".docx"):
    ps.report(
        folder / f"experiment_report{suffix}",
        INTRODUCTION,
        fit,
        title="Reducing the odour of a chemical",
        names={"T": "temperature", "R": "gas–liquid ratio", "H": "packing height"},
    )
