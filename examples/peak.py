"""When do professors' salaries peak? Data: Fox and Weisberg (2019), from R's carData package."""

from pathlib import Path

import polysym as ps

salaries = Path(__file__).parents[1] / "tests" / "data" / "salaries.csv"

fit = ps.fit("np.log(salary) ~ years + years**2 + discipline", salaries, cov="HC3")
curve = fit.curve("years")  # since the PhD
print(ps.table(curve.turning_points()))
print(curve.shape_test())
