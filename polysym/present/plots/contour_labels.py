"""Labels for several sets of contours on one panel, each where it has the most room.

matplotlib labels the straightest part of a line, heedless of the frame and of other sets' labels.
"""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.contour import ContourSet
from matplotlib.path import Path
from scipy.spatial import KDTree

from polysym.present.plots import canvas, labels
from polysym.present.plots.text import points

_LEAST = 0.04  # of a panel's side: the room about a label's centre, short of which it is left out


def label_contours(ax: Axes, sets: Sequence[ContourSet], marks: np.ndarray) -> None:
    """Label each stretch of line, clear of the `marks`, which are rows of x and y."""
    scaled = (ax.transScale + ax.transLimits).transform
    stretches = [
        (lines, stretch)
        for lines in sets
        for path in lines.get_paths()
        for stretch in np.split(path.vertices, np.flatnonzero(path.codes == Path.MOVETO))[1:]
    ]
    stretches.sort(key=lambda found: len(found[1]))  # short ones have the least choice
    drawn, taken = [scaled(stretch) for _, stretch in stretches], list(scaled(marks))
    spots: dict[ContourSet, list[np.ndarray]] = {}
    for k, ((lines, stretch), own) in enumerate(zip(stretches, drawn, strict=True)):
        ends = KDTree(own[[0, -1]]).query(own)[0]  # which lie on a triangle's sides
        room = np.min([*own.T, *(1 - own).T, ends / 2, KDTree(taken).query(own)[0] / 2], axis=0)
        # A line through a label does less harm than a cut or another label.
        others = np.vstack([own[[0, -1]], *drawn[:k], *drawn[k + 1 :]])
        best = np.minimum(room, KDTree(others).query(own)[0] + _LEAST).argmax()
        if room[best] >= _LEAST:
            taken.append(own[best])
            spots.setdefault(lines, []).append(stretch[best])
    style = {"fontsize": points("x-small"), "zorder": 2.6}
    for lines, manual in spots.items():
        for text in ax.clabel(lines, manual=manual, fmt=labels.value_text, **style):
            text.set_path_effects(canvas.outline())  # or dark shades swallow it
