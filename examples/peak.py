"""At what age does income peak? Data: the 1996 American National Election Study, public domain."""

import statsmodels.api as sm

import polysym as ps

voters = sm.datasets.anes96.load_pandas().data  # household income is in 24 brackets

fit = ps.fit("income ~ age + age**2 + C(educ)", voters, cov="HC3")
curve = fit.curve("age")
print(ps.table(curve.turning_points()))
print(curve.shape_test())
