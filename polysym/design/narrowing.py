"""A design cut down to some of its columns: the same rows and coding, and no unused variable."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from polysym.algebra.expression import variables
from polysym.design.rows import Block, Design


def narrowed(design: Design, kept: Sequence[int], formula: str) -> Design:
    spec, columns = design.spec, [design.spec.columns[j] for j in sorted(kept)]
    used = {atom for c in columns for monomial, _ in c.polynomial for atom, _ in monomial}
    atoms = [atom for atom in range(len(spec.atoms)) if atom in used or atom == spec.offset]
    crossed = {tuple(contrast.factor for contrast in column.contrasts) for column in columns}
    factors = sorted(set().union(*crossed))
    columns = [
        replace(
            column,
            polynomial=tuple(
                (tuple((atoms.index(atom), power) for atom, power in monomial), amount)
                for monomial, amount in column.polynomial
            ),
            contrasts=tuple(replace(c, factor=factors.index(c.factor)) for c in column.contrasts),
            generated=0,
        )
        for column in columns
    ]
    cut_down = replace(
        spec,
        formula=formula,
        atoms=tuple(spec.atoms[atom] for atom in atoms),
        factors=tuple(spec.factors[factor] for factor in factors),
        columns=tuple(columns),
        empty_cells=tuple(
            tuple((factors.index(factor), level) for factor, level in cell)
            for cell in spec.empty_cells
            if tuple(factor for factor, _ in cell) in crossed
        ),
        offset=None if spec.offset is None else len(atoms) - 1,
    )
    unused = {column.name for column in spec.predictors if column not in cut_down.predictors}
    unused -= {*variables(spec.response), *spec.in_weights, spec.sigma and spec.sigma.predictor}
    spec = replace(
        cut_down,
        inputs=tuple(column for column in spec.inputs if column.name not in unused),
        notes=tuple(note for note in spec.notes if note.partition(" is ")[0] not in unused),
    )
    survey = replace(
        design.survey,
        ranges=_without(unused, design.survey.ranges),
        means=_without(unused, design.survey.means),
        atom_ranges=tuple(design.survey.atom_ranges[atom] for atom in atoms),
        indicators=tuple(name for name in design.survey.indicators if name not in unused),
    )
    # The parts themselves are cut, so that a pickled fit holds no column that it has dropped.
    cut = partial(_cut, unused, atoms, factors)
    rows = replace(design.rows, parts=design.rows.parts.map(partial(_cut_part, cut)))
    return replace(design, spec=spec, survey=survey, rows=rows, sample=cut(design.sample))


def _without(unused: set[str], by_name: Any) -> dict[str, Any]:
    return {name: value for name, value in by_name.items() if name not in unused}


def _cut(unused: set[str], atoms: list[int], factors: list[int], block: Block) -> Block:
    values, codes = tuple(block.atoms[k] for k in atoms), tuple(block.codes[k] for k in factors)
    return replace(block, inputs=_without(unused, block.inputs), atoms=values, codes=codes)


def _cut_part(cut: Any, part: Any) -> Any:
    return part and (cut(part[0]), part[1])
