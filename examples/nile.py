"""The Nile's annual flow at Aswan, 1871 to 1970 (Cobb 1978; public domain), as a cubic in years."""

import statsmodels.api as sm

import polysym as ps

nile = sm.datasets.nile.load_pandas().data
fit = ps.fit("volume ~ year + I(year**2) + I(year**3)", nile)

print(fit.summary())
print("\nLaTeX:", fit.equation().latex(), sep="\n")
print("\nDoes each degree earn its place?", ps.table(fit.anova()), sep="\n")
print("", fit.conditioning(), sep="\n")

fit.report("nile.html")
print("\nThe report, with plots, is in nile.html.")
