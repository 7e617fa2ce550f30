"""A report's plots, drawn apart from pyplot so that none opens or stays open."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from io import BytesIO
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

from polysym.io.progress import counted
from polysym.present.document.elements import Element, Picture
from polysym.present.plots.sheet import blank, grid_shape

_PAGE_INCHES = 6.25
_SCALE = 0.8  # at which a figure is printed, so that its text is a little smaller than the page's
_PIXELS_WIDE = 1600  # across the page
_EMBEDDED_FONTS: Any = {"pdf.fonttype": 42}  # journals refuse matplotlib's default, Type 3


@dataclass(frozen=True)
class Plot:
    """A figure that is not yet a file."""

    name: str
    caption: str
    make: Callable[[], Figure]
    floats: bool = False


def planned(name: str, caption: str, count: int, draw: Callable[[Figure], Any]) -> Plot:
    """Put off the drawing of `count` panels, on a figure of the page's proportions."""

    def make() -> Figure:
        panel = (6.2, 3.7) if grid_shape(count)[1] < 3 else (5.1, 3.5)  # which a grid scales up
        with mpl.rc_context({"figure.figsize": panel}):
            draw(figure := blank())
        return figure

    return Plot(name, caption, make, floats=True)


def with_pictures(
    parts: Iterable[Element | Plot], kind: str, cite: Callable[[str, bytes], str]
) -> list[Element]:
    """Draw each plot as a file of this `kind`. `cite` keeps the file, and gives its address."""
    elements, names = list[Element](), list[str]()
    for part in counted(parts):
        if not isinstance(part, Plot):
            elements.append(part)
            continue
        data, undated = BytesIO(), {"CreationDate": None} if kind == "pdf" else {}
        with warnings.catch_warnings(), mpl.rc_context(_EMBEDDED_FONTS):
            warnings.filterwarnings("ignore", "Glyph ")  # the first plot's one warning covers all
            if names:
                warnings.filterwarnings("ignore", "No installed font")
            figure = part.make()
            inches = figure.get_figwidth()
            share = round(min(_SCALE * inches / _PAGE_INCHES, 1.0), 2)
            figure.savefig(data, format=kind, dpi=_PIXELS_WIDE * share / inches, metadata=undated)
        names.append(part.name)
        name = part.name + f"-{names.count(part.name)}" * (names.count(part.name) > 1)
        elements.append(Picture(cite(name, data.getvalue()), part.caption, share, part.floats))
    return elements
