"""A seeded oculomotor simulator, whose known truth stands in for GazeBase in demos and tests."""

from .recordings import simulate_gaze, simulate_gazebase
from .traits import Traits, traits_of

__all__ = ["Traits", "simulate_gaze", "simulate_gazebase", "traits_of"]
