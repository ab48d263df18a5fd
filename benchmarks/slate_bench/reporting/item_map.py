"""Item embeddings in two dimensions."""

import numpy as np
from matplotlib.figure import Figure
from sklearn.manifold import TSNE

from slate_env.embedding.vectors import ItemVectors
from slate_env.importing.visits import Visits
from slate_env.numerics.ids import places_among

_MOST_ITEMS = 2000
_NAMED = 15


def item_map(embedded: ItemVectors, visits: Visits) -> Figure:
    """t-SNE of the most clicked items, coloured by market, or else by their clicks."""
    numbers = places_among(embedded.item_ids, visits.item_ids)
    clicks = np.bincount(visits.items, minlength=len(visits.item_ids))[numbers]
    rows = np.argsort(-clicks, kind="stable")[:_MOST_ITEMS]
    vectors = np.pad(embedded.vectors[rows], ((0, 0), (0, 1)))  # t-SNE needs two dimensions
    points = vectors[:, :2]
    if len(rows) > 3:
        layout = TSNE(perplexity=min(30, (len(rows) - 1) / 3), random_state=0)
        points = layout.fit_transform(vectors)

    x, y = points.T
    figure = Figure(figsize=(8, 7), layout="constrained")
    axes = figure.add_subplot(title=f"The {len(rows):,} most clicked items, by t-SNE")
    axes.set_axis_off()
    markets = visits.market_of_items()
    if markets is not None and np.ptp(markets[numbers[rows]]):
        axes.scatter(x, y, s=9, c=markets[numbers[rows]] % 20, cmap="tab20", vmin=0, vmax=19)
        axes.set_title(f"{axes.get_title()}, coloured by market")
    else:
        dots = axes.scatter(x[::-1], y[::-1], s=9, c=clicks[rows[::-1]], norm="log")
        figure.colorbar(dots, label="clicks", shrink=0.6)
    for (left, bottom), name in zip(points[:_NAMED], embedded.item_ids[rows], strict=False):
        axes.text(left, bottom, f" {ascii(name[:20])[1:-1]}", size=7, parse_math=False)
    return figure
