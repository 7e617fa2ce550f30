"""Time and peak memory of a fit from Parquet, up to 1e8 rows.

    python benchmarks/scale.py [ROWS ...]

Each size is fitted in a new process. The data go to the temporary folder, which needs 32 bytes a
row (the file and the fit's working copy), and are deleted afterwards.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

TRUTH = [2.0, -1.0, 0.5, 3.0, -0.25, 0.125]
GROUP = 1_000_000
FIT = """
import json, sys, time
import polysym as ps
ps.fit("y ~ x", {"x": [1, 2, 3], "y": [1, 3, 2]}).bse  # imports are not timed
wall, cpu = time.perf_counter(), time.process_time()
fit = ps.fit("y ~ x", sys.argv[1], degree=5)
found = [fit.nobs, fit.params.tolist(), fit.bse.tolist()]
print(json.dumps([time.perf_counter() - wall, time.process_time() - cpu, *found]))
"""


def write(path, rows):
    random = np.random.default_rng(0)
    with pq.ParquetWriter(path, pa.schema({"x": pa.float64(), "y": pa.float64()})) as writer:
        for start in range(0, rows, GROUP):
            x = random.uniform(-2, 3, min(GROUP, rows - start))
            y = np.polynomial.polynomial.polyval(x, TRUTH) + random.normal(size=len(x))
            writer.write_table(pa.table({"x": x, "y": y}))


def measure(path):
    """Return what the fitting process printed, and its peak memory in MB."""
    with subprocess.Popen([sys.executable, "-c", FIT, path], stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    return json.loads(output), usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def main(sizes):
    needed, free = 36 * max(sizes), shutil.disk_usage(tempfile.gettempdir()).free
    if free < needed:
        sys.exit(f"This needs {needed / 1e9:.1f} GB of disk, and {free / 1e9:.1f} GB is free.")
    print(
        f"{'rows':>12} {'seconds':>8} {'CPU s':>7} {'CPU ns/row':>11} {'peak MB':>8}  worst error"
    )
    for rows in sizes:
        with tempfile.TemporaryDirectory() as folder:
            write(path := Path(folder, "data.parquet"), rows)
            (wall, cpu, nobs, estimates, errors), peak = measure(path)
        assert nobs == rows
        worst = (np.abs(np.subtract(estimates, TRUTH)) / errors).max()
        print(
            f"{rows:12,} {wall:8.1f} {cpu:7.1f} {cpu / rows * 1e9:11.0f} {peak:8.0f}  "
            f"{worst:.1f} standard errors",
            flush=True,
        )


if __name__ == "__main__":
    main([int(float(size)) for size in sys.argv[1:]] or [10**7, 3 * 10**7, 10**8])
