"""The training loop that every model shares."""

from .loop import train
from .settings import Training

__all__ = ["Training", "train"]
