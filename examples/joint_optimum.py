"""Which tyre compound best meets four goals at once?

A central composite design in coded units, from Derringer and Suich (1980), Simultaneous
Optimization of Several Response Variables. Each response keeps only the terms that it needs.
"""

from pathlib import Path

import polysym as ps

runs = ps.read(Path(__file__).with_name("tyres.csv"))
goals = {"abrasion": ps.Maximum(120, 170), "modulus": ps.Maximum(1000, 1300)}
goals |= {"elongation": ps.Target(400, 500, 600), "hardness": ps.Target(60, 67.5, 75)}
fits = {y: ps.select_terms(f"{y} ~ silica + silane + sulfur", runs).fit for y in goals}
print(ps.table(fits), ps.optimum({fits[y]: goals[y] for y in goals}), sep="\n\n")
