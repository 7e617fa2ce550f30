"""The finding that one level of a category was typed in two ways."""

import unicodedata

from polysym.analysis.findings.finding import Finding
from polysym.errors import listing
from polysym.formula.spec import Spec

_SHORTEST = 4  # letters: in codes such as AA and Aa, the case is the point


def similar_levels(spec: Spec) -> list[Finding]:
    """Look for levels that differ only in case, width, spaces or a closing full stop."""
    found = []
    for column in spec.predictors:
        spellings: dict[str, list[str]] = {}
        for level in column.levels or ():
            if isinstance(level, str):
                plain = unicodedata.normalize("NFKC", level).casefold().rstrip(". ")
                spellings.setdefault(" ".join(plain.split()), []).append(level)
        for plain, levels in spellings.items():
            if len(levels) > 1 and sum(map(str.isalpha, plain)) >= _SHORTEST:
                message = f"{listing(levels)} in {column.name!r} were fitted as separate levels."
                found.append(
                    Finding("similar_levels", message, "If they are one, spell it one way.")
                )
                break
    return found
