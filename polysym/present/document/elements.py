"""The parts of a document. All their text is plain: each format escapes it for itself."""

from dataclasses import dataclass

from polysym.present.equation.printed import Printed
from polysym.present.tables.grid import Grid


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 1  # or 2


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Code:
    """A few words, then something that the user typed."""

    lead: str
    code: str


@dataclass(frozen=True)
class Bullets:
    items: tuple[str, ...]


@dataclass(frozen=True)
class Highlights(Bullets):
    """The points that a document leads with, set apart where the format can."""


@dataclass(frozen=True)
class Display:
    """An equation. `omitted` counts the terms left out before its last."""

    printed: Printed
    omitted: int = 0


@dataclass(frozen=True)
class Picture:
    source: str  # a relative path, or a data URL
    caption: str
    share: float  # of the width of the page
    floats: bool = False  # to the next page in LaTeX, so that this one is not left half empty


Element = Heading | Paragraph | Code | Bullets | Display | Picture | Grid
