"""Read back what a plot drew."""

import re

import numpy as np


def marks(ax, gid):
    return [artist for artist in ax.get_children() if artist.get_gid() == gid]


def series(ax, gid="points"):
    """Return the (n, 2) points of each line or cloud."""
    found = marks(ax, gid)
    return [np.array(m.get_xydata() if m in ax.lines else m.get_offsets(), float) for m in found]


def points(ax, gid="points"):
    return np.concatenate([np.empty((0, 2)), *series(ax, gid)])


def intervals(ax):
    """Return the (n, 2) ends of the horizontal intervals."""
    return points(ax, "intervals")[:, 0].reshape(-1, 3)[:, :2]


def band(mark):
    """Return the x, lower edge and upper edge of a band."""
    x, y = mark.get_paths()[0].vertices.T
    return np.array([(at, y[x == at].min(), y[x == at].max()) for at in np.unique(x)])


def texts(artists):
    return [re.sub(r"\s", " ", text.get_text()) for text in artists]


def rows(ax):
    return texts(ax.get_yticklabels())


def legend(plot):
    (box,) = [a.get_legend() for a in plot.figure.axes if a.get_legend()] + plot.figure.legends
    return texts(box.get_texts())


def titles(figure):
    return texts(ax.title for ax in figure.axes)


def note(plot):
    return plot.figure.get_suptitle().replace("\n", " ")


def same(ours, wanted, rtol=1e-7):
    np.testing.assert_allclose(ours, np.asarray(wanted, dtype=float), rtol=rtol, atol=1e-10)
