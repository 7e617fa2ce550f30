"""Printing for results that describe themselves as elements of a document."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from polysym.present.document.elements import Element


class Shown:
    """Gives text at a prompt and HTML in a notebook. The printers load on first use."""

    def _elements(self) -> list[Element]:
        raise NotImplementedError

    def __repr__(self) -> str:
        from polysym.present.document import formats

        return formats.text(self._elements())

    def _repr_html_(self) -> str:
        from polysym.present.document import formats
        from polysym.present.tables.html import NOT_MATH

        return f'<div class="{NOT_MATH}">\n{formats.html(self._elements(), heading="h4")}\n</div>'
