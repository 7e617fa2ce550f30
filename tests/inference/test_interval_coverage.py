import runpy
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "coverage_intervals.py"


def test_intervals_cover():
    rates = runpy.run_path(str(SCRIPT))["coverage"](300)
    # Three binomial standard errors at 300 draws are 3.8 points.
    assert (rates >= 0.912).all(), rates
    assert (rates[~rates.index.str.contains("simultaneous")] <= 0.988).all(), rates
