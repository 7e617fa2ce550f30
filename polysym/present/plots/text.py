"""Text that is never read as markup, and that wraps to the room it has. Lengths are in points."""

import re
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib as mpl
from matplotlib.cbook import is_math_text
from matplotlib.font_manager import FontProperties
from matplotlib.text import Text
from matplotlib.textpath import text_to_path

from polysym.errors import OptionError
from polysym.present.names import latex_text, one_line, plot_text
from polysym.present.plots.fonts import add_fonts

Line = Sequence[str]  # the parts between which it may break
MATH = "${}"  # opens a part of an equation; the braces keep the space after its sign
GAP = "      "  # before a remark that shares a row
SMALLEST = 5.0
_WORD = r"(?<!\\)\$.*?(?<!\\)\$\S*\s*|(?:\\.|[^\s_]){1,20}_*\s*|\S+\s*"


def label(text: object, longest: int = 80) -> str:
    """Return a user's text as it is to be drawn, cut to `longest` characters."""
    plain = one_line(str(text))
    if len(plain) > longest:  # the end is often what tells two long names apart
        keep = longest - 1
        plain = plain[: keep - keep // 3] + "…" + plain[-(keep // 3) :]
    return latex_text(plain) if mpl.rcParams["text.usetex"] else plot_text(plain)


def words(text: str) -> Line:
    return re.findall(r"\S+\s*" if mpl.rcParams["text.usetex"] else _WORD, text)


def phrases(text: str) -> Line:
    """Split as `words` does, but keep each short `name = value` whole."""
    parts = list[str]()
    for word in words(text):
        bound = parts and (word == "= " or parts[-1].endswith("= "))
        parts.append(parts.pop() + word if bound and len(parts[-1] + word) <= 20 else word)
    return parts


def points(size: Any) -> float:
    """Return a font size such as "small" as a number."""
    return FontProperties(size=size).get_size_in_points()


def extent(place: Any) -> tuple[float, float]:
    """Return the width and height of axes or a figure."""
    scale = 72 / place.figure.dpi
    return place.bbox.width * scale, place.bbox.height * scale


def width(text: str) -> float:
    """Return a text's width in font sizes, with a little to spare for rounding to pixels."""
    if mpl.rcParams["text.usetex"]:  # measuring would run TeX
        return 0.55 * len(text)
    sample = Text(text=text.replace(" ", "\N{NO-BREAK SPACE}") if "$" not in text else text)
    add_fonts(sample)
    font, math = sample.get_fontproperties(), is_math_text(text)
    shown = text if math else sample.get_text().replace(r"\$", "$")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of missing glyphs, which the finished plot reports once
        try:
            found = text_to_path.get_text_width_height_descent(shown, font, math)[0]
        except ValueError as error:
            raise OptionError(f"matplotlib cannot draw {text}. Simplify it in names=.") from error
    return 1.04 * found / font.get_size_in_points() + 0.2 * text.endswith(" ")


class MeasuredText:
    """Lines of text, measured once so that they can be broken again and again."""

    def __init__(self, lines: Sequence[Line]) -> None:
        self.lines = [[(part, width(part)) for part in line] for line in lines if line]

    def rows(self, room: float) -> list[str] | None:
        """Break the lines to `room`, in font sizes. None if a part is too wide by itself."""
        rows = list[str]()
        for line in self.lines:
            used = 0.0
            for place, (part, length) in enumerate(line):
                if not place or used + length > room:
                    part = part.removeprefix(GAP)
                    indented = bool(place) and part.startswith((MATH, " "))
                    rows.append("    " * indented)
                    used = 1.3 * indented
                joined = rows[-1].endswith("$") and part.startswith(MATH)
                rows[-1] = rows[-1][:-1] + part[len(MATH) :] if joined else rows[-1] + part
                if (used := used + length) > room:
                    return None
        return [row.rstrip() for row in rows]

    def fitted(self, room: float, size: float, most: int) -> tuple[str, float]:
        """Return the text in at most `most` rows, and the size to which it had to shrink."""
        while (rows := self.rows(room / size)) is None or len(rows) > most:
            if size <= SMALLEST / 2:
                return "\n".join(rows or self.rows(float("inf")) or ()), size
            size *= 0.93
        if len(less := self.rows(room / size / 0.9) or rows) < len(rows) and size > 8:
            return "\n".join(less), 0.9 * size  # better than a row for the last word
        return "\n".join(rows), size


class Wrapped:
    """Keeps a `Text` within its room, until the user gives it other words."""

    def __init__(
        self, text: Text, room: Callable[[], float], lines: Sequence[Line] = (), most: int = 3
    ) -> None:
        lines = lines or [words(line) for line in text.get_text().split("\n")]
        self.text, self.room, self.paragraph = text, room, MeasuredText(lines)
        self.most, self.size = max(most, len(lines)), points(text.get_fontsize())
        self.shown = text.get_text(), self.size

    def refit(self) -> bool:
        before = self.shown
        if before == (self.text.get_text(), self.text.get_fontsize()):
            self.shown = self.paragraph.fitted(self.room(), self.size, self.most)
            self.text.set(text=self.shown[0], fontsize=self.shown[1])
        return self.shown != before
