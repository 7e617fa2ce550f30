"""Fits to publish, and the real programs that read what is published."""

import json
import os
import re
import subprocess

import numpy as np
import pytest
import real_data
from programs import program

import polysym as ps

HOSTILE = [
    *("<script>alert(1)</script>", r"\input{f}", "50% & $", "'); DROP", "=1+1", "温度"),
    *("[a](b) | *c* _d_", "$x$ &amp; <img src=x>", "é--ß ~^#{"),
]


@pytest.fixture(scope="session")
def hostile_texts():
    return HOSTILE


@pytest.fixture(scope="session")
def nile():
    return real_data.table("nile")


@pytest.fixture(scope="session")
def mtcars():
    return real_data.table("mtcars")


@pytest.fixture(scope="session")
def hostile():
    """A fit with each hostile text as a level, and the first three as columns too."""
    generator = np.random.default_rng(0)
    data = {name: generator.normal(size=90) for name in [*HOSTILE[:3], "y"]}
    return ps.fit("y ~ .", {**data, "g": np.resize([" base", *HOSTILE], 90)})


@pytest.fixture(scope="session")
def sized():
    """Return a function that fits so many terms, with coefficients of very different sizes."""

    def fit(terms, seed=0):
        generator = np.random.default_rng(seed)
        data = {name: generator.normal(size=400) for name in ("a", "b", "y")}
        data["body_mass"] = 1e4 * generator.normal(size=400)
        powers = sorted(np.ndindex(8, 8, 8), key=sum)[1:terms]
        products = [
            ":".join(
                f"I({n}**{p})" for n, p in zip(("a", "b", "body_mass"), each, strict=True) if p
            )
            for each in powers
        ]
        return ps.fit("y ~ " + " + ".join(["1", *products]), data)

    return fit


@pytest.fixture
def without_figures(monkeypatch):
    """Drawing takes most of a report's time."""
    monkeypatch.setattr(
        "polysym.present.report.with_pictures",
        lambda parts, *_: [part for part in parts if not hasattr(part, "make")],
    )


@pytest.fixture
def pdflatex(tmp_path):
    """Return a function that compiles a file or a body, and gives the PDF's text."""

    def compile_(source):
        if isinstance(source, str):
            preamble = r"\documentclass{article}\usepackage{amsmath,booktabs}\begin{document}"
            text, source = f"{preamble}\n{source}\n\\end{{document}}\n", tmp_path / "page.tex"
            source.write_text(text, encoding="utf-8")
        command = [program("pdflatex"), "-interaction=nonstopmode", "-jobname=out", source.name]
        done = subprocess.run(command, cwd=source.parent, capture_output=True, timeout=120)
        log = (source.parent / "out.log").read_text(errors="replace")
        assert done.returncode == 0, log[-2000:]
        assert not re.findall(r"(?:Overfull|Float too large|Missing character).*\n.*", log)
        command = [program("pdftotext"), "-layout", source.parent / "out.pdf", "-"]
        return subprocess.run(command, capture_output=True, check=True).stdout.decode()

    return compile_


@pytest.fixture(scope="session")
def pandoc():
    def convert(text, *options):
        command = [program("pandoc"), "--wrap=none", *map(str, options)]
        return subprocess.check_output(command, input=text.encode()).decode()

    return convert


class Browser:
    """Chromium, driven over the pipes of its DevTools protocol."""

    def __init__(self, process):
        self.process, self.events, self.session = process, [], {}
        target = self.ask("Target.createTarget", url="about:blank")
        self.session = self.ask("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Network", "Log", "Runtime"):
            self.ask(f"{domain}.enable")

    def ask(self, method, **params):
        message = {"id": 1, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        self.process.stdin.flush()
        while "id" not in (answer := self._next()):
            pass
        return answer["result"]

    def _next(self):
        text = bytearray()
        while (byte := self.process.stdout.read(1)) != b"\0":
            assert byte, "Chromium has stopped"
            text += byte
        self.events.append(json.loads(text))
        return self.events[-1]

    def _seen(self, *methods):
        return [event["params"] for event in self.events if event.get("method") in methods]

    def open(self, path):
        """Load a page, which must log nothing and ask for nothing else."""
        self.events.clear()
        self.ask("Page.navigate", url=path.as_uri())
        while not self._seen("Page.loadEventFired"):
            assert not self._seen("Page.javascriptDialogOpening")
            self._next()
        assert self.value("location.href") == path.as_uri()
        assert not self._seen(
            "Log.entryAdded", "Runtime.exceptionThrown", "Runtime.consoleAPICalled"
        )
        asked = [event["request"]["url"] for event in self._seen("Network.requestWillBeSent")]
        assert [url for url in asked if not url.startswith("data:")] == [path.as_uri()]

    def value(self, expression):
        answer = self.ask("Runtime.evaluate", expression=expression, returnByValue=True)
        return answer["result"]["value"]

    def each(self, selector, expression):
        """Evaluate an expression of `e` for every element that matches."""
        return self.value(f"[...document.querySelectorAll({selector!r})].map(e => {expression})")


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    flags = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update"),
        *("--remote-debugging-pipe", "--window-size=1000,800"),
        f"--user-data-dir={tmp_path_factory.mktemp('chromium')}",
        *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
    ]
    # Chromium reads commands on descriptor 3 and answers on 4.
    command = [
        program("sh"),
        "-c",
        'exec "$@" 3<&0 4>&1 >/dev/null 2>&1',
        "sh",
        program("chromium"),
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*command, *flags], **pipes) as process:
        try:
            yield Browser(process)
        finally:
            process.terminate()
