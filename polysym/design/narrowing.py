"""A design cut down to some of its columns: the same rows and coding, and no unused variable."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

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
    spec = replace(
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
    survey = replace(design.survey, atom_ranges=tuple(design.survey.atom_ranges[k] for k in atoms))
    cut = partial(_cut, atoms, factors)
    return replace(
        design, spec=spec, survey=survey, rows=design.rows.map(cut), sample=cut(design.sample)
    )


def _cut(atoms: list[int], factors: list[int], block: Block) -> Block:
    values, codes = tuple(block.atoms[k] for k in atoms), tuple(block.codes[k] for k in factors)
    return replace(block, atoms=values, codes=codes)
