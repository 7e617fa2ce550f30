"""What a reader sees in a figure, measured after it has been rendered."""

from itertools import combinations

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.legend import Legend
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.transforms import Affine2D, Bbox


def caption(ax):
    return "\n".join(text.get_text() for margin in ax.child_axes for text in margin.texts)


def keys(ax):
    texts = (ax.get_legend() or ax.figure.legends[0]).get_texts()
    return [text.get_text() for text in texts if text.get_text()]


class _Recorder(FigureCanvasAgg):
    """Notes each `Text` that is really drawn: a figure holds many more, such as spare ticks."""

    def texts(self):
        renderer, found = self.get_renderer(), []
        open_group = renderer.open_group
        known = {f"text-{id(text)}": text for text in self.figure.findobj(Text)}
        for gid, text in known.items():
            text.set_gid(gid)
        renderer.open_group = lambda name, gid=None: found.append(gid) or open_group(name, gid)
        self.figure.draw(renderer)
        return [known[gid] for gid in dict.fromkeys(found) if gid in known]


def _outline(text):
    """Return the corners of a text, less half a pixel. A slanted one's upright box is too large."""
    box, angle = text.get_window_extent(), text.get_rotation()
    text.set_rotation(0)
    flat = text.get_window_extent()
    text.set_rotation(angle)
    corners = Bbox.from_bounds(-flat.width / 2, -flat.height / 2, *flat.size).padded(-0.5).corners()
    turn = Affine2D().rotate_deg(angle).translate(*box.get_points().mean(axis=0))
    return Path(turn.transform(corners[[0, 1, 3, 2, 0]]))


def faults(figure):
    """Return what an editor would mark: text that is cut, overprinted or tiny, and covered data."""
    canvas = _Recorder(figure)
    canvas.draw()
    texts = [(text, _outline(text)) for text in canvas.texts() if text.get_text().strip()]
    assert len(texts) > 4
    page, found = figure.bbox.padded(0.5), []
    panels = [ax for ax in figure.axes if ax.axison and ax.name != "3d"]
    for text, outline in texts:
        if not np.all([page.contains(*corner) for corner in outline.vertices]):
            found.append(f"cut: {text.get_text()!r}")
        if text.get_fontsize() < 5:
            found.append(f"tiny: {text.get_text()!r}")
        others = (ax for ax in panels if text not in ax.texts)  # but a row's name is at its point
        if any(outline.intersects_bbox(ax.bbox.padded(-1)) for ax in others):
            found.append(f"over the data: {text.get_text()!r}")
    for (a, first), (b, second) in combinations(texts, 2):
        # Older matplotlib takes distant edges on one line to cross.
        if first.get_extents().overlaps(second.get_extents()) and first.intersects_path(second):
            found.append(f"overprinted: {a.get_text()!r} and {b.get_text()!r}")
    for legend in figure.findobj(Legend):
        box = legend.get_window_extent()
        if any(box.overlaps(ax.bbox) for ax in panels):
            found.append("a legend covers data")
        if not (page.contains(*box.min) and page.contains(*box.max)):
            found.append("a legend leaves the figure")
    return found
