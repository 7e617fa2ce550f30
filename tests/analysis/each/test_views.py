"""What many fits show is what each shows alone."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import polysym as ps
from polysym.cli import main

OPTIONS = {"degree": 2, "weights": "1/x**2"}


def panel(labels=("b", "007", "a$_&")):
    rng, x = np.random.default_rng(0), np.tile([1.0, 2, 5, 10, 20, 50, 100], 2)
    parts = [
        pd.DataFrame({"g": g, "x": x, "y": 10**k * (x - x**2 / 500) * rng.normal(1, 0.04, 14)})
        for k, g in enumerate(labels)
    ]
    return pd.concat(parts, ignore_index=True).eval("z = 3 + y / 2")


DATA = panel()
NEW = pd.DataFrame({"g": ["007", "b", "007"], "id": "s", "y": [300, 0.01, 320]}, [*"uvw"])
ALONE = {g: ps.fit("y ~ x", rows, **OPTIONS) for g, rows in DATA.groupby("g")}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def fits():
    return ps.fit_each("y ~ x", DATA, by="g", **OPTIONS)


def test_tables_stack_each_fits_own(fits):
    for g, fit in ALONE.items():
        assert fits.equations(9).latex[g] == fit.equation(9).latex()
        assert_allclose(fits.turning_points(0.1).lower[g], fit.curve().turning_points(0.1).lower)
        assert_frame_equal(fits.standards(3).loc[g], fit.curve().standards(3))
        assert_frame_equal(fits.limits(0.01, k=5).loc[g], fit.curve().limits(0.01, k=5))
    assert ps.fit_each("y ~ x", DATA, by="g").turning_points().empty


def test_readings_go_to_their_own_groups(fits):
    new = pd.concat([NEW, pd.DataFrame({"g": "new", "y": 1}, ["t"])]).assign(n=[1, 2, 3, 1])
    with pytest.warns(ps.ExtrapolationWarning, match="no fit for 'new'"):
        found = fits.solve(new, replicates="n")
    assert "".join(found.index) == "uuvvwwt"
    assert found.loc["t"].drop(["g", "in_range"]).isna().all()
    for label, row in new[:3].iterrows():
        expected = ALONE[row.g].curve().solve(row.y, replicates=row.n)
        assert_allclose(found.loc[label, ["estimate", "upper"]], expected[["estimate", "upper"]])
    assert fits.solve(NEW[:0]).empty


def test_a_samples_rows_are_replicates_within_their_group(fits):
    found = fits.calibration(NEW, sample="id", tolerance=4)
    assert found.unknowns[["g", "replicates"]].to_numpy().tolist() == [["007", 2], ["b", 1]]
    alone = ALONE["007"].curve().calibration({"s": [300, 320]}, tolerance=4)
    assert_allclose(found.unknowns.upper["u"], alone.unknowns.upper)
    assert_allclose(found.valid_ranges.loc["007", ["lowest", "highest"]], alone.valid_range)
    assert found.unknowns.remark["v"] == "not detected"


@pytest.mark.filterwarnings("ignore:.*too uncertain")
def test_a_dead_channel_does_not_stop_the_others():
    fits = ps.fit_each("y ~ x", DATA.assign(y=DATA.y * (DATA.g != "b")), by="g", **OPTIONS)
    with pytest.warns(ps.PolysymWarning, match="no answer for 'b'. The curve is flat"):
        solved, found = fits.solve(NEW, nearest=True), fits.calibration(NEW)
    assert solved.estimate.isna().tolist() == [False, True, False]
    assert found.unknowns.remark.tolist() == ["", "no fit", ""]
    assert found.valid_ranges.lowest.isna().tolist() == [g == "b" for g in fits]


def test_several_responses_on_their_own_scales():
    fits = ps.fit_each("np.log(y) + z ~ np.log(x)", DATA, by="g")
    found = fits.solve(NEW.assign(z=40))
    assert found.response.tolist() == ["np.log(y)", "z"] * 3
    logs = fits["007", "np.log(y)"].curve()
    assert found.estimate.iloc[0] == pytest.approx(logs.solve(np.log(300)).estimate.item())
    assert fits.equations(names={"z": "Z"}).equation.str.startswith("Z =").sum() == 3
    assert len(fits.plot(Figure(), names={"z": "Z"}, units={"x": "mg"})) == 6
    fits.report("r.md", names={"z": "Z"})
    spectra = ps.fit_each("Y ~ x", {"x": DATA.x, "Y": DATA[["y", "z"]].to_numpy()})
    found = spectra.solve({"Y": np.array([[300.0, 153.0]])})
    assert_allclose(found.estimate, ps.fit("y ~ x", DATA).curve().solve(300).estimate.item())


def test_panels_draw_their_own_fits(fits):
    axes = fits.plot(Figure(), keys=["b", "007"], shared=True, band=None)
    for ax, g in zip(axes, ["b", "007"], strict=True):
        x, y = max((line.get_xydata() for line in ax.lines), key=len).T
        assert_allclose(y, ALONE[g].predict(x))
        assert ax.get_ylim()[0] < 1 < 800 < ax.get_ylim()[1]
    with pytest.raises(ps.OptionError, match="keys="):
        fits.plot(Figure(), keys=["c"])


def test_keys_of_several_parts_are_shown_whole():
    data = DATA.assign(site="Cote d'Ivoire", w=DATA.y + 1, y=DATA.y.mask(DATA.index % 20 == 0))
    fits = ps.fit_each("log(y) + z + w ~ x", data, by=["site", "g"])
    axes = fits.plot(Figure(), keys=list(fits)[:3], names={"z": "Zinc"})
    assert axes[1].get_title("left") == "Cote d'Ivoire / 007\nZinc"
    table = ps.table(fits)
    lines, notes = str(table).splitlines(), " ".join(str(table).split("-\n")[-1].split())
    assert lines[0].split()[:4] == ["site", "g", "response", "Intercept"]
    assert "Ivoire" not in notes
    assert "log(y): The response is a logarithm" in notes
    assert "dropped from 3 of the fits" in notes
    # A table that is too wide for the page names its rows again where it goes on.
    parts = table.latex().split(r"\begin{tabular}")[1:]
    assert [part.count("log(y) &") for part in parts] == [3] * len(parts)


def test_a_report_gives_each_piece_of_advice_once():
    x = np.tile(np.arange(40.0), 3)
    data = {"g": np.arange(120) // 40, "x": x, "y": x**2 + np.sin(np.arange(120) ** 2)}
    ps.fit_each("y ~ x", data, by="g").report("r.md")
    with open("r.md", encoding="utf-8") as file:
        text = " ".join(file.read().split())
    assert (text.count("residuals still curve"), text.count("Raise the degree")) == (3, 1)


def test_a_term_called_t_is_not_rounded_as_a_t_statistic():
    fits = ps.fit_each("a + b ~ t", {"t": [1, 2, 3], "a": [0, 1e-3, 2.5e-3], "b": [0, 2e-3, 5e-3]})
    assert "0.00125" in repr(fits)
    assert "0.00125" in str(ps.table(fits.params))


def test_different_warnings_are_not_taken_for_one():
    data = pd.DataFrame({"g": np.repeat(["a", "b"], 5), "x": [1, 2, 3, 4, 5] * 2, "z": 1.0})
    data = data.assign(z=[3, 1, 4, 1, 5] * 2, y=np.sin(np.arange(10)))
    fits = ps.fit_each("y ~ x + z", data, by="g")
    with pytest.warns(ps.ExtrapolationWarning) as caught:
        fits.predict({"g": ["a", "b"], "x": [9, 5], "z": [3, 1]})
    assert ["Likewise" in str(own.message) for own in caught] == [False, False]


def test_new_rows_state_their_own_uncertainties():
    fits, u = ps.fit_each("y ~ x", DATA, by="g", sigma="x / 9"), np.linspace(1, 2, len(DATA))
    rows = (DATA.g == "007").to_numpy()
    expected = ps.fit("y ~ x", DATA[rows], sigma="x / 9").intervals(DATA[rows], sigma=u[rows])
    assert_frame_equal(fits.intervals(DATA, sigma=u)[rows], expected)


def test_too_many_fits_to_show(monkeypatch):
    x = np.arange(3003.0)
    fits = ps.fit_each("y ~ x", {"g": x // 3, "x": x, "y": np.sin(x)}, by="g")
    monkeypatch.setattr("polysym.present.plots.each.MOST_FITS", 2)  # 64 take seconds to draw
    assert len(fits.plot(figure := Figure())) == 2
    assert figure.get_suptitle() == "The first 2 of 1,001 fits"
    for call in (lambda: ps.table(fits), lambda: fits.report("r.md")):
        with pytest.raises(ps.LimitError, match="1,000 fits"):
            call()


def test_the_table_has_a_row_for_each_fit(fits):
    ps.table(fits, digits=8, statistics=["nobs"], drop="Intercept").save("t.csv")
    found = pd.read_csv("t.csv", dtype=str).dropna().set_index("g").loc[list(fits)]
    assert_allclose(found.iloc[:, [0, 2]].astype(float), fits.params.iloc[:, 1:], 1e-7)


@pytest.mark.parametrize("by", [["g"], ["g", "year"], ["day"]])
def test_one_file_keeps_keys_and_failures_but_no_names_of_rows(by):
    data = DATA.assign(
        year=2020, day=pd.Timestamp("2020-01-01") + pd.to_timedelta(DATA.index // 14, "D")
    )
    data = data.rename(index={0: "Ann Lee"}).astype({"g": object})
    data.loc["Ann Lee", "x"], data.loc[41, by[0]] = 0, None
    with pytest.warns(ps.PolysymWarning, match="could not be made"):
        fits = ps.fit_each("y ~ x", data, by=by, **OPTIONS)
    fits.save("m.json"), fits.report("r.md")
    assert "Ann" in "".join(fits.failures)
    for name in ("m.json", "r.md"):
        with open(name, encoding="utf-8") as file:
            text = file.read()
        assert "Ann" not in text
        assert "not a finite number" in text
    loaded, new = ps.load("m.json"), data[14:41]
    assert list(loaded) == list(fits)
    assert_frame_equal(
        *(f.failures.index.to_frame().isna().reset_index(drop=True) for f in (loaded, fits))
    )
    assert_frame_equal(loaded.coefficients(), fits.coefficients())
    assert_frame_equal(loaded.equations(), fits.equations())
    assert_frame_equal(loaded.solve(new), fits.solve(new))
    assert_frame_equal(loaded.intervals(new), fits.intervals(new))


def run(*arguments):
    done = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def test_the_command_line(fits):
    DATA.to_csv("d.csv", index=False), NEW.to_csv("u.csv", index=False)
    fit = ("fit", "d.csv", "y ~ x", "--by", "g", "--degree", "2", "--weights", "1/x**2")
    text = run(*fit, "--save", "m.json", "--plot", "p.png", "--calibrate", "--report", "r.html")
    assert f"b: {ALONE['b'].equation()}" in text
    found = json.loads(run(*fit, "--format", "json", "--estimate", "s=b[x]", "--unknowns", "u.csv"))
    assert [own["key"]["g"] for own in found["fits"]] == list(fits)
    assert_allclose([row["estimate"] for row in found["estimates"]], fits.params.x)
    assert len(found["unknowns"]) == 3
    found = pd.read_csv(io.StringIO(run("predict", "m.json", "d.csv")))
    assert_allclose(found.pi_upper, fits.intervals(DATA).pi_upper)
    NEW[::2].to_csv("u.csv", index=False)  # where 007 alone could pass for a number
    found = pd.read_csv(io.StringIO(run("solve", "m.json", "u.csv", "--sample", "id")))
    assert_allclose(found.estimate, fits.calibration(NEW[::2], sample="id").unknowns.estimate)
    run("fit", "d.csv", "y + z ~ x", "--save", "two.json")
    found = pd.read_csv(io.StringIO(run("predict", "two.json", "d.csv")))
    assert_allclose(found.z_fit, 3 + found.y_fit / 2)
    assert "several fits" in CliRunner().invoke(main, ["code", "two.json", "c"]).stderr
