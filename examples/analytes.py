"""Fifty analytes, from standards to unknowns. The data are simulated."""

import numpy as np
import pandas as pd

import polysym as ps

rng = np.random.default_rng(0)
gains = pd.Series(10 ** rng.uniform(1, 4, 50), [f"A{n:02}" for n in range(1, 51)])


def measured(name, amounts):
    """Return each analyte's peak area for each amount: slightly curved, with 4% noise."""
    rows = pd.MultiIndex.from_product([gains.index, amounts], names=["analyte", name])
    rows = rows.to_frame(index=False)
    signal = rows.analyte.map(gains) * rows[name] * (1 - rows[name] / 800)
    return rows.assign(area=signal * rng.normal(1, 0.04, len(rows)))


standards = measured("conc", [1, 2, 5, 10, 20, 50, 100] * 2)
samples = measured("spike", [0.5, 30, 30])  # the second was injected twice

fits = ps.fit_each("area ~ conc", standards, by="analyte", degree=2, weights="1/conc**2")
found = fits.calibration(samples, sample="spike")
print(found.valid_ranges.head(), found.unknowns.head(), sep="\n\n")
found.unknowns.to_csv("analytes.csv", index=False)
