"""Using the package leaves other libraries, and the interpreter, as they were."""

import subprocess
import sys

# Libraries add filters as they load, so those are compared once a first use has loaded them all.
SESSION = r"""
import gc, os, sys, warnings
import matplotlib.pyplot as plt

def settings():
    return dict(plt.rcParams), gc.get_threshold(), gc.get_freeze_count(), sys.getswitchinterval()

def use(name):
    import polysym as ps
    from polysym.cli import main

    fit = ps.fit(f"y ~ `{name}`", {name: range(8), "y": [3, 5, 4, 8, 9, 15, 19, 28]}, degree=2)
    fit.plot(), fit.summary(), fit.expr, fit.curve().turning_points()
    main(["fit", "data.csv", "y ~ x", "--plot", "p.svg", "--save", "m.json"], standalone_mode=False)
    return fit

before, early = settings(), dict(sys.modules)
use("x").report("r.md")
filters, environment = list(warnings.filters), dict(os.environ)
use("\U00017000").report("r.md")  # no font has Tangut
assert (warnings.filters, dict(os.environ)) == (filters, environment)
assert settings() == before
assert all(sys.modules[name] is module for name, module in early.items())
assert None not in sys.modules.values()

import scipy.stats
assert "mstats" in vars(scipy.stats) and scipy.stats.skew.__module__.startswith("scipy.")
for name, module in list(sys.modules.items()):
    if name.partition(".")[0] not in ("polysym", "__main__"):
        for value in list(getattr(module, "__dict__", {}).values()):
            if isinstance(value, type(use) | type):
                assert not str(value.__module__).startswith("polysym"), (name, value)
"""


def test_nothing_is_patched(small, tmp_path):
    small.to_csv(tmp_path / "data.csv", index=False)
    done = subprocess.run([sys.executable, "-c", SESSION], cwd=tmp_path, capture_output=True)
    assert not done.returncode, done.stderr.decode()
