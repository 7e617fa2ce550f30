"""The library's advice, which names Python's arguments, reworded with the command line's flags."""

import json
import re
import shlex
from collections.abc import Callable
from functools import partial


def _reading_flag(call: re.Match[str]) -> str:
    name, value = call.group(1, 2)
    if name == "dayfirst":
        return "--dayfirst" if value == "True" else "--monthfirst"
    if name == "names":
        return "--names A,B,..."
    if name == "missing" and value[0] in "[{":
        codes = json.loads(value)
        if isinstance(codes, dict):
            codes = [f"{column}={code}" for column, own in codes.items() for code in own or [""]]
        return " ".join(f"--missing {shlex.quote(str(code))}" for code in codes or [""])
    return f"--{name.replace('_', '-')} " + shlex.quote(value.removeprefix('"').removesuffix('"'))


# Messages quote names and values, and indent formulas.
_USERS_TEXT = r"""(?m:^ .*)|(?<!\w)(?:'(?:\\.|[^'\\\n])*'|"(?:\\.|[^"\\\n])*")"""
_ALONE = r"=(?=[ ,.](?![\d.]))"  # an argument without a value, unlike that in poly(a, degree=2)
_FLAGS: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    (r'ps\.read\(path, (\w+)=(".*?"|\[.*?\]|\{.*?\}|[-+.\w]+)\)', _reading_flag),
    (r"(?:cov=)?ps\.HAC\(lags=(\d+)\)", r"--hac \1"),
    (r"(?:cov=)?ps\.HAC\b", "--hac"),
    (r"ps\.Cluster\b", "--cluster"),
    (r"""\bcov=["'](HC\d)["']""", r"--cov \1"),
    (rf"\bcov{_ALONE}", "robust errors"),
    (r'\bback_transform="(\w+)"', r"--back-transform \1"),
    (rf"\bback_transform{_ALONE}", "--back-transform"),
    (rf"\b(weights|degree){_ALONE}", r"--\1"),
    (r"(?<=\bor )degree=(\d+)", r"--degree \1"),
    (r"ps\.select_degree\b|^select_degree\b", "--degree auto"),
    (r", and give the degrees to try in degrees=| with a number, an expression or an array", ""),
    (r" If it is a constant, pass env=\{.*\}\.|, or pass a function of your own as env=\{.*\}", ""),
]


def with_flags(advice: str) -> str:
    """Reword a message for someone at a shell.

    >>> with_flags('Use cov="HC3", or model the scatter with weights=.')
    'Use --cov HC3, or model the scatter with --weights.'
    >>> with_flags("The table has no column 'k'. If it is a constant, pass env={'k': ...}.")
    "The table has no column 'k'."
    """
    for python, flag in _FLAGS:
        advice = re.sub(f"{python}|(?P<users>{_USERS_TEXT})", partial(_reworded, flag), advice)
    return advice


def _reworded(flag: str | Callable[[re.Match[str]], str], found: re.Match[str]) -> str:
    return found["users"] or (flag(found) if callable(flag) else found.expand(flag))
