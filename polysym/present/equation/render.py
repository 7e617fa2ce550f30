"""A tree as pieces of text, between which a line may break."""

from dataclasses import dataclass, replace
from fractions import Fraction

from polysym.formula.evaluate import is_logical
from polysym.present.equation.notation import SUM, WORD, Notation, bracket
from polysym.present.equation.tree import Atom, Base, Flag, Sum, Term, bracketed
from polysym.present.numbers import FULL_DIGITS, format_number, round_significant, subscript

_LARGEST_DENOMINATOR = 10**9


@dataclass(frozen=True)
class Piece:
    """A number or a factor, with the sign that joins it to the piece before."""

    join: str
    text: str
    starts_term: bool = False
    beneath: str = ""  # a standard error


class Renderer:
    """Writes trees in one notation, with numbers to `digits` significant digits or else exact."""

    def __init__(self, notation: Notation, digits: int | None) -> None:
        self.notation, self.digits = notation, digits
        self._powers: dict[tuple[Base, int], str] = {}

    def text(self, tree: Sum) -> str:
        return "".join(piece.join + piece.text for piece in self.pieces(tree))

    def pieces(self, tree: Sum) -> list[Piece]:
        pick = self.notation.pick
        pieces: list[Piece] = []
        for term in (bracketed(tree) if self.notation.style == "text" else tree).terms:
            first, *rest = self._product(term)
            negative = term.coefficient < 0
            if pieces:
                join, text = pick(" - ", " − ", " - ") if negative else " + ", first.text
            else:
                join, text = "", (pick("-", "−", "-") if negative else "") + first.text
            pieces += [Piece(join, text, True, first.beneath), *rest]
        return pieces or [Piece("", "0", True)]

    def _product(self, term: Term) -> list[Piece]:
        pieces, before = self._coefficient(term), None
        for base, exponent in term.powers:
            first, *rest = self._factor(base, exponent)
            pieces += [Piece(self._joint(before, first.text), first.text), *rest]
            before = pieces[-1].text
        return pieces

    def _joint(self, before: str | None, after: str) -> str:
        """Join a factor to the one before it, or to the coefficient if there is none."""
        if after[0].isdigit() or (before is None and after.startswith(r"\mathbf{1}")):
            return self.notation.pick("*", "·", r" \cdot ")  # else it runs on from a number
        if before is None:
            return self.notation.pick("*", " ", r"\,")
        if before.endswith(")") and after.startswith("("):
            return self.notation.pick("*", "", r"\,")
        # Words side by side would read as one name.
        words = before.startswith(r"\mathrm") or after.startswith(r"\mathrm")
        return self.notation.pick("*", "·", r" \cdot " if words else r"\,")

    def _coefficient(self, term: Term) -> list[Piece]:
        style, pick = self.notation.style, self.notation.pick
        if (index := term.beta) is not None:
            word, letter = self.notation.free_letter
            spellings = f"{word}_{index}", letter + subscript(index), rf"\{word}_{{{index}}}"
            return [Piece("", pick(*spellings))]
        text = self._number(abs(term.coefficient))
        if term.std_error is not None:
            return [Piece("", text, beneath=f"({format_number(term.std_error, 3, style, True)})")]
        # NumPy's booleans cannot be negated, and add as "or", until they are multiplied.
        needed = not term.powers or (style == "text" and self._is_test(term.powers[0][0]))
        return [Piece("", text)] if text != "1" or needed else []

    def _is_test(self, base: Base) -> bool:
        if isinstance(base, Atom):
            return is_logical(self.notation.spec.atoms[base.index])
        return isinstance(base, Flag)

    def _number(self, value: Fraction) -> str:
        if self.digits is None and value != Fraction(round_significant(value, FULL_DIGITS)):
            top, bottom = value.as_integer_ratio()
            if bottom == 1:
                return str(top)
            if bottom < _LARGEST_DENOMINATOR:
                layout = self.notation.pick("{}/{}", "({}/{})", r"\frac{{{}}}{{{}}}")
                return layout.format(top, bottom)
        return format_number(value, self.digits or FULL_DIGITS, self.notation.style)

    def _factor(self, base: Base, exponent: int) -> list[Piece]:
        notation = self.notation
        if isinstance(base, Sum):
            pieces = self.pieces(base)
            if len(base.terms) == 2 and len(pieces) <= 3:  # (x - 3) stays on one line
                pieces = [Piece("", "".join(piece.join + piece.text for piece in pieces))]
            pieces[0] = replace(pieces[0], text="(" + pieces[0].text)
            pieces[-1] = replace(
                pieces[-1], text=notation.raised((pieces[-1].text + ")", WORD), exponent)
            )
            return pieces
        if (base, exponent) not in self._powers:
            self._powers[base, exponent] = notation.raised(self._base(base), exponent)
        return [Piece("", self._powers[base, exponent])]

    def _base(self, base: Atom | Flag) -> tuple[str, int]:
        notation = self.notation
        if isinstance(base, Flag):
            return notation.indicator(notation.condition(base.factor, base.level))
        atom = notation.write(notation.spec.atoms[base.index])
        if not base.centre:
            return atom
        sign = notation.pick(" - ", " − ", " - ") if base.centre > 0 else " + "
        centre = format_number(Fraction(abs(base.centre)), FULL_DIGITS, notation.style)
        return bracket(atom, SUM) + sign + centre, SUM
