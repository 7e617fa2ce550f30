"""Time polysym and its peers in turn: `python benchmarks/speed.py`. Needs the bench extra.

The sides alternate, and each one's best time counts. Memory is the peak that one call adds to a
fresh process (Linux only), or the whole process's for the command line. Digits are the correct
ones of the worst coefficient.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import races
from tabulate import tabulate


def programme(folder):
    """Return each race's peer, the least ratio wanted, its rows, and how to set it up."""
    polars_ds, smf = races.against_polars_ds, races.against_smf
    process = partial(races.whole_process, folder=folder)
    return {
        "degree 5": ("polars-ds", 3, 1e6, partial(polars_ds, variables=1, degree=5)),
        "3 variables, degree 3": ("polars-ds", 3, 1e6, partial(polars_ds, variables=3, degree=3)),
        "10 variables, degree 3": ("polars-ds", 3, 5e4, partial(polars_ds, variables=10, degree=3)),
        "degree 5 by formula": ("smf.ols", 10, 1e6, partial(smf, degree=5)),
        "small cubic": ("smf.ols", 3, 100, partial(smf, degree=3)),
        "small cubic, new formula": ("smf.ols", None, 100, races.new_formula),
        "degree 4, 12 groups, HC3": ("smf.ols", 5, 4e5, races.grouped),
        "intervals": ("summary_frame", 4, 4e5, races.intervals),
        "degrees 1 to 10, 10 folds": ("GridSearchCV", 30, 1e5, races.degree_choice),
        "command line, JSON": ("read_csv, smf.ols", 2, 5e6, partial(process, style="json")),
        "command line, predict": (
            "pandas, statsmodels",
            5,
            5e6,
            partial(races.predicting_process, folder=folder),
        ),
        "command line, text": ("read_csv, smf.ols", 2, 5e6, partial(process, style="text")),
    }


def best_times(race, seconds=3):
    times, answers, started = [[], []], [None, None], time.perf_counter()
    while (spent := time.perf_counter() - started) < seconds or (len(times[0]) < 3 and spent < 30):
        for side, run in enumerate((race.ours, race.peer)):
            time.sleep(0.15)  # the other side's idle threads spin for a while
            turn = time.perf_counter()
            while time.perf_counter() - turn < 0.1:
                begun = time.perf_counter()
                answers[side] = run()
                times[side].append(time.perf_counter() - begun)
    return [min(each) for each in times], answers


def digits(values, truth):
    return float(-np.log10(max(np.abs(np.asarray(values) / truth - 1).max(), 1e-15)))


def added_megabytes(run):
    def status(key):
        return int(re.search(rf"{key}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024

    Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
    before, children = status("VmRSS"), [0]
    call = threading.Thread(target=run)
    call.start()
    while call.is_alive():
        call.join(0.005)
        with suppress(psutil.Error):
            for child in psutil.Process().children():
                if child.cmdline() != psutil.Process().cmdline():
                    children.append(child.memory_info().rss / 2**20)
    return max(children) or status("VmHWM") - before


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="run the races whose name holds this")
    parser.add_argument("--rows", type=float, default=1, help="multiply every size by this")
    parser.add_argument("--no-memory", action="store_true")
    parser.add_argument("--peak", type=json.loads, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.peak:
        folder, name, shape, rows, side = options.peak
        set_up = programme(Path(folder))[name][-1]
        if not name.startswith("command line"):
            getattr(set_up(shape, 2000), side)()  # imports are not the job's memory
        return print(added_megabytes(getattr(set_up(shape, rows), side)))

    lines = []
    with tempfile.TemporaryDirectory() as folder:
        for name, (peer, wanted, size, set_up) in programme(Path(folder)).items():
            for shape in races.SHAPES if options.only in name else ():
                race = set_up(shape, rows := int(size * options.rows))
                (ours, theirs), answers = best_times(race)
                line = [name, f"{rows:,}", shape, peer, 1e3 * ours, 1e3 * theirs, theirs / ours]
                truth = race.truth() if race.truth else None
                line += [wanted, *(None if truth is None else digits(a, truth) for a in answers)]
                for side in () if options.no_memory or shape != "normal" else ("ours", "peer"):
                    peak = json.dumps([folder, name, shape, rows, side])
                    line.append(
                        float(subprocess.check_output([sys.executable, __file__, "--peak", peak]))
                    )
                lines.append(line + [None] * (12 - len(line)))
                print(f"{name}, {shape}: {theirs / ours:.1f}x", file=sys.stderr)
    headers = [
        "Work",
        "Rows",
        "Data",
        "Peer",
        "ms",
        "Peer ms",
        "Ratio",
        "Wanted",
        "Digits",
        "Peer digits",
        "MB",
        "Peer MB",
    ]
    print(tabulate(lines, headers, tablefmt="github", floatfmt=".1f"))


if __name__ == "__main__":
    main()
