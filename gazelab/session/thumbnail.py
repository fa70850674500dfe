"""A small map of a session's route, as inline SVG."""

import numpy as np

WIDTH, HEIGHT, MARGIN = 320, 120, 8
POINTS = 400


def thumbnail(position: np.ndarray, stretches: np.ndarray) -> str:
    step = max(1, len(position) // POINTS)
    lines = [position[start:stop:step, ::2] * [1, -1] for start, stop in stretches if stop - start > step]
    if not lines:
        return ""
    low, size = np.vstack(lines).min(axis=0), np.maximum(np.ptp(np.vstack(lines), axis=0), 0.5)
    scale = ((np.array([WIDTH, HEIGHT]) - 2 * MARGIN) / size).min()
    lines = [(line - low) * scale + MARGIN for line in lines]
    path = "".join("M" + " ".join(f"{x:.1f},{y:.1f}" for x, y in line) for line in lines)
    return (
        f"<svg width='{WIDTH}' height='{size[1] * scale + 2 * MARGIN:.0f}' role='img' aria-label='route'>"
        f"<path d='{path}' fill='none' stroke='#0072b2' stroke-width='2' stroke-linejoin='round'/>"
        f"<circle cx='{lines[0][0, 0]:.1f}' cy='{lines[0][0, 1]:.1f}' r='4' fill='#009e73'/></svg>"
    )
