"""Rows that are alone in a level of an absorbed effect, which fits them whatever their values."""

from collections.abc import Sequence

import numpy as np


def singletons(codes: Sequence[np.ndarray]) -> np.ndarray | None:
    """Flag them, and the rows that are alone once they are gone; None if there are none.

    >>> singletons([np.array([0, 1, 1, 2, 2]), np.array([0, 0, 1, 1, 1])])
    array([ True,  True,  True, False, False])
    """
    counts = [np.bincount(own) for own in codes]
    lone = [np.flatnonzero(count == 1) for count in counts]
    if not any(map(len, lone)):
        return None
    flags = np.zeros(len(codes[0]), dtype=bool)
    # The sum of a level's row numbers names its last row, so no round looks at all the rows.
    sums = [np.bincount(own, np.arange(len(flags))).astype(np.intp) for own in codes]
    while len(rows := np.unique(np.concatenate(list(map(np.take, sums, lone))))):
        flags[rows] = True
        for k, own in enumerate(codes):
            levels = own[rows]
            np.subtract.at(counts[k], levels, 1)
            np.subtract.at(sums[k], levels, rows)
            lone[k] = levels[counts[k][levels] == 1]
    return flags
