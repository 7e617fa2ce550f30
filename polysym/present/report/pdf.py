"""A LaTeX document as PDF, through pdflatex."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from polysym.errors import MissingExtraError, PolysymError

# A display name may be the user's own LaTeX, so TeX runs no program and keeps to its own folder.
_OPTIONS = ("-no-shell-escape", "-interaction=nonstopmode", "-halt-on-error")
_CONFINED = {"openin_any": "p", "openout_any": "p", "max_print_line": "1000"}
_LONGEST_SECONDS = 300


def find_pdflatex() -> str:
    if (program := shutil.which("pdflatex")) is None:
        raise MissingExtraError(
            "A .pdf report needs the program pdflatex on the PATH. Install TeX Live or MiKTeX, "
            "or write .html and print it from a browser."
        )
    return program


def typeset(pdflatex: str, document: str, figures: Mapping[str, bytes]) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        for name, data in {**figures, "report.tex": document.encode()}.items():
            Path(folder, name).write_bytes(data)
        try:
            done = subprocess.run(
                [pdflatex, *_OPTIONS, "report.tex"],
                cwd=folder,
                env=os.environ | _CONFINED,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_LONGEST_SECONDS,
            )
            if not done.returncode:
                return Path(folder, "report.pdf").read_bytes()
            log = (done.stdout + done.stderr).decode(errors="replace")
            reason = found[1] if (found := re.search("^! (.*)", log, re.M)) else log[-200:]
        except subprocess.TimeoutExpired:
            reason = f"it ran for over {_LONGEST_SECONDS} seconds"
    raise PolysymError(
        f"pdflatex failed ({reason.strip().rstrip('.')}). Install any package that it names, and "
        "check any LaTeX in the display names; or write .tex, .html or .docx."
    )
