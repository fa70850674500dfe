"""The progress bar for all long work."""

from collections.abc import Iterable
from typing import Any

from tqdm.std import tqdm


def progress(items: Iterable[Any] | None = None, description: str = "", **options: Any) -> tqdm:
    """A bar that appears once work has lasted a second. It is text, so it also survives in saved notebooks."""
    return tqdm(items, desc=description, **{"delay": 1.0, "mininterval": 0.5, "dynamic_ncols": True} | options)
