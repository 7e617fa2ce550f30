"""The library's hints in the command line's words."""

import shlex

from polysym.errors import Hint, reworded


def with_flags(message: object) -> str:
    """Word an error, a warning or a finding for someone at a shell."""
    return reworded(message, _flags)


def _flags(hint: Hint) -> str:
    flag = "--" + hint.option.replace("_", "-")
    match hint.option, hint.value:
        case "python", plain:
            return str(plain)
        case "term" | "columns", _:  # which have no flag
            return hint.python
        case "cov", None:
            return "robust errors"
        case "dayfirst", first:
            return flag if first else "--monthfirst"
        case "names", _:
            return f"{flag} A,B,..."
        case _, None:
            return flag
        case _, dict(by_column):
            lists = {
                name: own if isinstance(own, list) else [own] for name, own in by_column.items()
            }
            values = [f"{name}={code}" for name, codes in lists.items() for code in codes or [""]]
        case _, given:
            values = given or [""] if isinstance(given, list) else [given]
    return " ".join(f"{flag} {shlex.quote(str(value))}" for value in values)
