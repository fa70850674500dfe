"""How near a signal stays to the real trace and to the targets."""

import numpy as np
import xarray as xr

from .observation import Observation
from .panel import Panel, quantile

PERCENTILES = {"U50|E50": 0.5, "U95|E95": 0.95}


def spatial_scores(panel: Panel, rows: list[list[Observation]]) -> dict[str, xr.DataArray]:
    """`rows` holds each model's observation of each case, the real ones first."""
    scalars = {name: np.array([[seen.scalars[name] for seen in row] for row in rows]) for name in rows[0][0].scalars}
    with np.errstate(invalid="ignore", divide="ignore"):
        ratios = {f"{name}_ratio": scalars[name] / scalars[name][0] for name in ("rms_s2s", "top_speed")}
    scores = panel.average({name: scalars[name] for name in ("position_error", "faults")})
    scores |= panel.average(ratios, median=True)
    if any(len(seen.targets.get("accuracy", ())) for seen in rows[0]):
        for name, measure in (("accuracy", "accuracy"), ("precision", "rms_s2s")):
            errors = [panel.pooled([seen.targets.get(measure, np.empty(0)) for seen in row]) for row in rows]
            scores[name] = user_error_percentiles(panel, errors)
    return scores


def user_error_percentiles(panel: Panel, errors: list[list[np.ndarray]]) -> xr.DataArray:
    """U|E: the percentile U, over users, of the percentile E of each user's errors (Aziz et al., 2024)."""
    within = {
        share: np.array([[quantile(np.r_[person, np.nan], share) for person in row] for row in errors])
        for share in PERCENTILES.values()
    }
    result = panel.interval(
        lambda drawn: np.stack([quantile(people[:, drawn], share) for share, people in within.items()], 1), "percentile"
    )
    return result.assign_coords(percentile=list(PERCENTILES))
