"""A formula's text, rewritten so that patsy and Python can parse it, and errors that point into it.

`^` and superscripts become `**`. A name that Python would refuse or alter (`lambda`, `µ`,
anything in backticks) becomes a placeholder, and is put back in labels.
"""

import ast
import json
import keyword
import re
import warnings
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache

from patsy.tokens import normalize_token_spacing

from polysym.errors import (
    FormulaError,
    LimitError,
    advice,
    hint,
    in_python,
    listing,
    nearest,
    no_column,
)
from polysym.formula import limits

_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻"
_PLAIN = str.maketrans(_SUPERSCRIPTS + "−×", "0123456789--*")
_STRING = r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'"""
_FOREIGN = rf"[^\x00-\x7f\s{_SUPERSCRIPTS}−×“”‘’]"
_NAME = rf"(?:[A-Za-z_]|{_FOREIGN})(?:[A-Za-z_0-9]|{_FOREIGN})*"
_TOKEN = re.compile(
    rf"(?P<string>{_STRING})|(?P<quoted>`[^`]+`)|(?P<name>{_NAME})"
    r"|(?P<number>(?:[0-9][0-9_]*\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    rf"|(?P<power>[{_SUPERSCRIPTS}]+)|(?P<space>\s+)"
    r"|(?P<operator>!=|[-+*/%^~:=<>&|,.()\[\]−×])|(?P<other>.)",
    re.DOTALL,
)
_PLACEHOLDER = re.compile(rf"{_STRING}|\b__\d+\b")
_R_PACKAGE = re.compile(r"[\w.]+:::?(?=[\w.]+\s*\()")
_SYNTAX_WORDS = frozenset(["and", "or", "not", "if", "else", "in", "True", "False", "None"])


@dataclass(frozen=True)
class Place:
    """A stretch of the text that the user wrote."""

    formula: str
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.formula[self.start : self.end]

    def narrow(self, text: str) -> "Place":
        """Return the place of `text` within this one, or this one."""
        found = re.search(rf"(?<!\w){re.escape(text)}(?!\w)", self.text)
        if not found:
            return self
        return Place(self.formula, self.start + found.start(), self.start + found.end())

    def error(self, message: str, fix: str | None = None) -> FormulaError:
        """Make an error with carets under this place and, given `fix`, the corrected text."""
        before, after = self.formula[: self.start], self.formula[self.end :]
        before = before if len(before) < 70 else "..." + before[-60:]
        after = after if len(after) < 70 else after[:60] + "..."
        text = self.text if len(self.text) < 210 else self.text[:200] + "..."
        lines = [before + text + after, " " * len(before) + "^" * max(len(text), 1)]
        shown = ["    " + re.sub(r"\s", " ", line) for line in lines]
        if fix is not None:
            shown.append("Write: " + re.sub(r"\s", " ", before + fix + after).strip())
        return FormulaError(message + "\n" + "\n".join(shown))


class FormulaSource:
    """A formula or weight expression, with `code` that parsers can read."""

    def __init__(self, text: str, header: Collection[str]) -> None:
        self.text, self.header = text, header
        self.whole = Place(text, 0, len(text))
        self._names: dict[str, tuple[str, str]] = {}  # placeholder: (name, label)
        self._spans: list[tuple[int, int]] = []  # in `text`, of each character of `code`
        self.bars: list[int] = []  # in `code`, of each | that stands outside brackets
        pieces, depth, terms, position = [], 0, 0, len(text) - len(text.lstrip())
        while token := _TOKEN.match(text, position):
            piece, end = self._rewrite(token)
            depth += (piece in ("(", "[")) - (piece in (")", "]"))
            limits.check_nesting(depth, limits.BRACKETS, "brackets or more")
            terms += piece == "+" and not depth
            self.bars += [len(self._spans)] * (piece == "|" and not depth)
            pieces.append(piece)
            self._spans += [(position, end)] * len(piece)
            position = end
        if terms > limits.TERMS:  # known without parsing, which takes a while at this length
            limits.check_terms(terms + 1, "The model")
        self.code = "".join(pieces).rstrip()

    def _rewrite(self, token: re.Match[str]) -> tuple[str, int]:
        word, kind, end = token.group(), token.lastgroup, token.end()
        if kind == "other":
            closing = word in "`'\""
            raise self.unreadable(
                Place(self.text, token.start(), end),
                "This quote is never closed." if closing else f"A formula cannot hold {word!r}.",
            )
        if kind == "quoted":
            return self._placeholder(word[1:-1], quote(word[1:-1])), end
        if kind == "name" and (prefix := _R_PACKAGE.match(self.text, token.start())):
            place = Place(self.text, *prefix.span())
            raise place.error("Functions need no R package's name here.", "")
        if kind == "name":
            power = _TOKEN.match(self.text, end)
            if power and power.lastgroup == "power" and word + power.group() in self.header:
                name = word + power.group()
                if word in self.header:
                    raise Place(self.text, token.start(), power.end()).error(
                        f"{name} could be the column {name!r} or a power of {word!r}. "
                        f"Put the column in backticks, or write the power with **.",
                        f"`{name}`",
                    )
                return self._placeholder(name, name), power.end()
            reserved = keyword.iskeyword(word) and (
                word not in _SYNTAX_WORDS or word in self.header
            )
            numeric = word.lower() in ("inf", "infinity", "nan")  # to patsy
            if reserved or numeric or not word.isascii() or word.startswith("__"):
                return self._placeholder(word, word), end
        if kind == "power":
            return "**" + word.translate(_PLAIN), end
        if kind == "operator":
            return "**" if word == "^" else word.translate(_PLAIN), end
        return " " if kind == "space" else word, end

    def _placeholder(self, name: str, label: str) -> str:
        placeholder = f"__{len(self._names)}"
        self._names[placeholder] = (name, label)
        return f" {placeholder} " if self._spans else f"{placeholder} "

    def name(self, identifier: str) -> str:
        """Return the name that an identifier in `code` stands for."""
        return self._names.get(identifier, (identifier,))[0]

    def label(self, code: str) -> str:
        """Return a piece of `code` as patsy would label it, in the user's names."""
        return _PLACEHOLDER.sub(
            lambda found: self._names.get(found.group(), ("", found.group()))[1],
            code if code.isidentifier() else normalize_token_spacing(code),
        )

    def place(self, start: int, end: int) -> Place:
        """Return where a stretch of `code` came from."""
        spans = self._spans[start:end]
        return Place(self.text, spans[0][0], spans[-1][1]) if spans else self.whole

    def parse(self, code: str, place: Place) -> ast.expr:
        """Parse one factor. The tree is only ever interpreted, never compiled."""
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # of backslashes in quoted names
                tree = ast.parse(code, mode="eval").body
        except (SyntaxError, ValueError):
            if found := re.fullmatch(rf"([0-9.]+)\s*({_NAME})", place.text):
                raise self.unreadable(
                    place, "A product needs * and I(...).", "I({} * {})".format(*found.groups())
                ) from None
            raise self.unreadable(
                place, "This cannot be read. Join terms with +, and put odd names in backticks."
            ) from None
        except (RecursionError, MemoryError):
            raise LimitError(
                f"The formula nests more operations than the limit of {limits.OPERATIONS}. "
                "Compute that part as a column of the table."
            ) from None
        depth, layer = 0, list[ast.AST]([tree])
        while layer := [child for node in layer for child in ast.iter_child_nodes(node)]:
            depth += 1
        limits.check_nesting(depth - 1, limits.OPERATIONS, "operations")
        return tree

    def unreadable(self, place: Place, message: str, fix: str | None = None) -> FormulaError:
        """Make an error, blaming a column name that lacks its backticks if one lies here."""
        odd = [n for n in self.header if n.strip() and not (n.isidentifier() or n.isdigit())]
        odd = [n for n in sorted(odd, key=len, reverse=True) if f"`{n}`" not in self.text]
        for name in odd:
            start = self.text.find(name, max(place.start - len(name) + 1, 0))
            if 0 <= start < place.end:
                # The formula that is offered must work, so it quotes any other such name too.
                names = "|".join(map(re.escape, odd))
                bare = re.compile(rf"{_STRING}|`[^`]+`|(?<!\w)({names})(?!\w)")
                if (found := list(filter(None, bare.findall(self.text))))[1:]:
                    fixed = bare.sub(lambda m: f"`{m[1]}`" if m[1] else m[0], self.text)
                    said = f"Put backticks round {listing(list(dict.fromkeys(found)))}."
                    return self.whole.error(said, fixed)
                return Place(self.text, start, start + len(name)).error(
                    f"The column name {name!r} needs backticks.", f"`{name}`"
                )
        return place.error(message, fix)

    def unknown(self, name: str, place: Place) -> FormulaError:
        """Make the error for a name that is neither a column nor in `env`."""
        near, place = nearest(name, self.header), place.narrow(name)
        quoted = self.text[place.start - 1 : place.start] in ("`", "'", '"')
        fix = near if quoted or near is None or near.isidentifier() else f"`{near}`"
        message = no_column(name, self.header)
        if near is None:
            message += in_python(f" If it is a constant, pass env={{{name!r}: ...}}.")
        return self.unreadable(place, message, fix if place.text == name else None)


def quote(name: str) -> str:
    """Return a column's name as patsy would need it written.

    >>> quote("x"), quote("flow rate")
    ('x', 'Q("flow rate")')
    """
    plain = name.isidentifier() and not keyword.iskeyword(name)
    return name if plain else f"Q({json.dumps(name, ensure_ascii=False)})"


@lru_cache(maxsize=256)
def mentions(text: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the words of a formula that may name a value, and those that are called."""
    if len(text) > limits.FORMULA_LENGTH:
        raise LimitError(
            f"The formula has {len(text):,} characters, and the limit is "
            f"{limits.FORMULA_LENGTH:,}. "
            + advice("Use poly(...), {} or . to generate terms.", hint("degree"))
        )
    values, called = {}, {}
    for token in _TOKEN.finditer(text):
        word, kind = token.group(), token.lastgroup
        if kind == "name" and text[token.end() : token.end() + 9].lstrip().startswith("("):
            called[word] = True
        elif kind == "name":
            values[word] = True
        elif kind == "quoted" or (kind == "string" and text.endswith("Q(", 0, token.start())):
            values[word[1:-1]] = True
    return tuple(values), tuple(called)
