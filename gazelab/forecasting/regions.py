"""Ellipses on the ground plane that should hold the walker with a stated probability."""

import numpy as np
import xarray as xr

from ..errors import InputError, require_choice

LEVELS = (0.5, 0.8, 0.9, 0.95)


def ellipses(spread: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Major and minor radii, and the major axis' yaw in degrees, from a log size and two numbers of stretch."""
    stretch = np.hypot(spread[..., 1], spread[..., 2])
    radii = np.exp(spread[..., :1] + np.arcsinh(stretch)[..., None] * np.array([0.5, -0.5], np.float32))
    return radii, np.degrees(np.arctan2(spread[..., 2], spread[..., 1])) / 2


def reach(error: np.ndarray, radii: np.ndarray, angle: np.ndarray) -> np.ndarray:
    """By what factor each ellipse must grow to reach a point that lies `error` (x, y, z) from its centre."""
    turned = (error[..., 2] + 1j * error[..., 0]) * np.exp(-1j * np.radians(angle))
    return np.hypot(turned.real / radii[..., 0], turned.imag / radii[..., 1])


def calibrate(reaches: np.ndarray) -> np.ndarray:
    """Conformal factors (level, lead) from the reaches (window, lead) of held-out windows."""
    ranks = np.minimum(np.ceil((len(reaches) + 1) * np.array(LEVELS)).astype(int), len(reaches))
    return np.maximum(np.sort(reaches, axis=0)[ranks - 1], 1e-6)


def outline(forecast: xr.Dataset, level: float = 0.9, points: int = 32) -> np.ndarray:
    """World x and z around each region of a forecast, shaped (window, horizon, point, 2)."""
    if "region_radius" not in forecast:
        raise InputError(f"A {forecast.attrs.get('model')} gives no regions. Use gazelab.Forecaster.")
    radii = forecast["region_radius"].sel(level=require_choice("level", level, LEVELS)).values
    around = np.linspace(0, 2 * np.pi, points)
    ring = radii[..., :1] * np.cos(around) + 1j * radii[..., 1:] * np.sin(around)
    ring = ring * np.exp(1j * np.radians(forecast["region_angle"].values))[..., None]
    return np.stack([ring.imag, ring.real], axis=-1) + forecast["position"].values[..., None, ::2]
