"""A small picture of a recording that needs no plotting library."""

import numpy as np

COLOURS = ("#0072b2", "#e69f00")  # x and y
WIDTH, HEIGHT = 480, 64


def peaks(values: np.ndarray, bins: int) -> np.ndarray:
    """The rows that draw `values` at `bins` pixels wide: each bin's lowest, highest and first missing sample."""
    size = -(-len(values) // bins)
    if size <= 2:
        return np.arange(len(values))
    table = np.pad(values, (0, -len(values) % size), "edge").reshape(-1, size)
    missing = np.isnan(table)
    picks = [np.where(missing, np.inf, table).argmin(1), np.where(missing, -np.inf, table).argmax(1), missing.argmax(1)]
    return np.unique(np.minimum(np.array(picks) + size * np.arange(len(table)), len(values) - 1))


def thumbnail(time: np.ndarray, position: np.ndarray, breaks: np.ndarray) -> str:
    """Inline SVG of x and y against time, broken at missing samples and at the steps flagged in `breaks`."""
    if len(time) < 2 or np.isnan(position).all():
        return ""
    # Blink edges would flatten everything else, so the scale follows the bulk of the samples.
    low, high = np.nanpercentile(position, [2, 98])
    margin = 0.15 * (high - low) or 1.0
    paths = []
    for values, colour in zip(position.T, COLOURS, strict=True):
        values = np.where(np.r_[breaks, False], np.nan, values)
        rows = peaks(values, WIDTH // 2)
        across = (time[rows] - time[0]) / (time[-1] - time[0]) * WIDTH
        down = (high + margin - values[rows]) / (high - low + 2 * margin) * HEIGHT
        moves = np.where(np.isnan(np.r_[np.nan, down[:-1]]), "M", "L")
        path = "".join(f"{move}{x:.1f} {y:.1f}" for move, x, y in zip(moves, across, down, strict=True) if y == y)
        paths.append(f"<path d='{path}' fill='none' stroke='{colour}'/>")
    return f"<svg width='{WIDTH}' height='{HEIGHT}' role='img' aria-label='x and y over time'>{''.join(paths)}</svg>"
