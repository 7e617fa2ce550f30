"""Outputs spare the data, have ordinary permissions, and fail in one line."""

import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import polysym as ps
from polysym.cli import main
from polysym.output import replacing

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


@pytest.fixture(autouse=True)
def table(small, tmp_path, monkeypatch):
    """A table whose name would also suit a report."""
    monkeypatch.chdir(tmp_path)
    small.to_csv("data.md", index=False)
    return Path("data.md").read_bytes()


def from_open_file():
    with open("data.md", "rb") as file:
        return ps.fit("y ~ x", ps.read(file))


@pytest.mark.parametrize(
    "fitted",
    [
        lambda: ps.fit("y ~ x", "data.md"),
        lambda: ps.fit("y ~ x", ps.scan(Path("data.md").absolute(), decimal=".")),
        lambda: ps.fit("y ~ x", ps.read("data.md")),
        lambda: ps.select_degree("y ~ x", "data.md").fit,
        from_open_file,
    ],
)
@posix
def test_no_name_of_the_data_is_written_over(fitted, table):
    os.symlink("data.md", "soft.md")
    os.link("data.md", "hard.md")
    fit = fitted()
    os.mkdir("elsewhere")
    os.chdir("elsewhere")
    for name in ("../data.md", "../soft.md", "../hard.md"):
        for write in (fit.save, fit.report):
            with pytest.raises(ps.OptionError, match="is an input"):
                write(name)
        assert Path(name).read_bytes() == table
    fit.save("data.md")
    fit.save("data.md")
    assert ps.load("data.md").params.equals(fit.params)


def test_data_saved_again_by_an_editor_are_still_spared(table):
    fit = ps.fit("y ~ x", "data.md")
    Path("new").write_bytes(table + b"9,40\n")
    os.replace("new", "data.md")
    with pytest.raises(ps.OptionError, match="is an input"):
        fit.save("data.md")


def test_a_parquet_folder_is_spared(small):
    os.mkdir("parts")
    small.to_parquet("parts/0.parquet")
    fit = ps.fit("y ~ x", "parts")
    for name in ("parts/0.parquet", "parts/model.json"):
        with pytest.raises(ps.OptionError, match="is an input"):
            fit.save(name)
    assert len(ps.read("parts")) == 8


def test_standard_input_is_spared(table):
    with open("data.md", "rb") as file:
        result = CliRunner().invoke(main, ["fit", "-", "y ~ x", "--save", "data.md"], input=file)
    assert (result.exit_code, Path("data.md").read_bytes()) == (2, table)


@posix
def test_a_draft_is_made_as_any_file_in_its_folder(tmp_path):
    def mode(path):
        return stat.S_IMODE(os.stat(path).st_mode)

    with replacing("new.txt") as draft:
        assert draft.parent.samefile(tmp_path)  # whose permissions it inherits on Windows
    assert mode("new.txt") == mode("data.md")
    os.chmod("new.txt", 0o640)
    with replacing("new.txt") as draft:
        assert not mode(draft) & stat.S_IROTH
    assert mode("new.txt") == 0o640


@pytest.fixture
def disk_of():
    """Let no file grow past a size, which fails as a full disk does."""
    resource = pytest.importorskip("resource")
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)

    def run(size, *arguments, **options):
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, usual[1]))
        try:
            return CliRunner().invoke(main, arguments, catch_exceptions=False, **options)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, usual)

    return run


@pytest.mark.parametrize(
    ("arguments", "culprit"),
    [
        (["fit", "data.md", "y ~ x", "--save", "m.json"], "'m.json'"),
        (["fit", "data.md", "y ~ x", "--plot", "p.png", "--save", "m.json"], "'p.png'"),
        (["fit", "-", "y ~ x"], "a temporary file"),
        (["predict", "m.json", "data.md"], "a temporary file"),
    ],
)
def test_a_full_disk_is_named_as_the_cause(disk_of, small, table, arguments, culprit):
    ps.fit("y ~ x", small, degree=2).save("m.json")
    result = disk_of(20, *arguments, input=table)
    (line,) = result.stderr.splitlines()
    assert line.startswith(f"Error: Cannot write {culprit}")
    assert "Free some space" in line
    assert (result.exit_code, sorted(os.listdir())) == (1, ["data.md", "m.json"])
    assert ps.load("m.json").degree == 2


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("fit data.md y~x > /dev/full", "standard output: No space left"),
        ("predict m.json data.md >&-", "standard output: it is closed"),
        ("fit - y~x <&-", "Standard input is closed"),
    ],
)
def test_a_full_or_closed_stream_gets_one_line(small, command, cause):
    ps.fit("y ~ x", small).save("m.json")
    line = f'"$0" -m polysym {command}'
    done = subprocess.run(["sh", "-c", line, sys.executable], capture_output=True, text=True)
    (said,) = done.stderr.splitlines()
    assert cause in said
    assert done.returncode == 1
