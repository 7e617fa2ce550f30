"""Printing for results that describe themselves as blocks of a document."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from polysym.present.document.blocks import Block


class Shown:
    """Gives text at a prompt and HTML in a notebook. The printers load on first use."""

    def _blocks(self) -> list[Block]:
        raise NotImplementedError

    def __repr__(self) -> str:
        from polysym.present.document import formats

        return formats.text(self._blocks())

    def _repr_html_(self) -> str:
        from polysym.present.document import formats
        from polysym.present.tables.html import NOT_MATH

        return f'<div class="{NOT_MATH}">\n{formats.html(self._blocks(), heading="h4")}\n</div>'
