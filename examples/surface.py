"""Which time and temperature give the highest yield?

A central composite design in two blocks, from Myers, Montgomery and Anderson-Cook (2009),
Response Surface Methodology, Table 7.6.
"""

import polysym as ps

runs = {
    "Time": [80, 80, 90, 90, 85, 85, 85, 85, 85, 85, 92.07, 77.93, 85, 85],
    "Temp": [170, 180, 170, 180, 175, 175, 175, 175, 175, 175, 175, 175, 182.07, 167.93],
    "Block": ["B1"] * 7 + ["B2"] * 7,
    "Yield": [80.5, 81.5, 82, 83.5, 83.9, 84.3, 84, 79.7, 79.8, 79.5, 78.4, 75.6, 78.5, 77],
}

fit = ps.fit("Yield ~ Block + poly(Time, Temp, degree=2)", runs)
surface = fit.surface("Time", "Temp", coding={"Time": (85, 5), "Temp": (175, 5)})
print(surface, ps.table(surface.anova()), ps.table(surface.optimum()), sep="\n\n")
