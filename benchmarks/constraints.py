"""Time constrained quintics beside a free one: `python benchmarks/constraints.py`.

Times are the best of a few, in seconds of CPU over all threads.
"""

import pandas as pd
from robust import seconds, table

import polysym as ps

CONSTRAINTS = {
    "free": None,
    "a point and a slope": [ps.Through(0, 1), ps.Through(0, 1, order=1)],
    "a shape that binds": ps.Shape("decreasing"),
}


def fitted(constraints, data):
    return ps.fit("y ~ x", data, degree=5, constraints=constraints).params


if __name__ == "__main__":
    tables = {rows: table(rows) for rows in (10**4, 10**5, 10**6, 10**7)}
    times = {
        name: {rows: seconds(fitted, constraints, data) for rows, data in tables.items()}
        for name, constraints in CONSTRAINTS.items()
    }
    print(pd.DataFrame(times).T.round(3))
