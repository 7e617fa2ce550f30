"""The steps of a search among terms, for its table and its plot."""

from polysym.analysis.selection.terms import SelectedTerms
from polysym.present.document.elements import Code, Element, Paragraph
from polysym.present.equation.notation import Names
from polysym.present.tables.frames import frame_grid
from polysym.present.tables.grid import words
from polysym.present.tables.labels import published
from polysym.present.tables.terms import NameCells

_MOST_NAMED = 4  # terms, in one step


def step_names(selected: SelectedTerms, names: Names | None = None) -> list[str]:
    spec = selected.candidates
    cells, said = NameCells(spec, names), []
    for change in selected.changes[1:]:
        signed = [
            f"{sign} {cells.term([c for c in spec.columns if c.term == term]).pretty}"
            for sign, terms in zip("+−", change, strict=True)
            for term in terms
        ]
        more = f" and {len(signed) - _MOST_NAMED} more" * (len(signed) > _MOST_NAMED)
        said.append(" ".join(signed[:_MOST_NAMED]) + more)
    return ["All terms" if selected.from_largest else "Start", *said]


def step_elements(selected: SelectedTerms) -> list[Element]:
    table = selected.table
    shown = ["coefficients", "deviance", "rsquared", "rsquared_pred", selected.column]
    grid = published(frame_grid(table.filter(shown).dropna(axis="columns", how="all")))
    steps = zip(step_names(selected), table["chosen"], strict=True)
    return [
        Code("Terms of", selected.candidates.title),
        grid.with_stubs(words(name + " *" * chosen) for name, chosen in steps),
        Code("* Chosen:", selected.fitted.solution.spec.formula),
        Paragraph(" ".join([selected.reason, *selected.notes])),
    ]
