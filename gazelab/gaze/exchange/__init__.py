"""Handing recordings and events to other tools, and taking theirs."""

from .bids import export_bids_events
from .mne import from_mne, to_mne
from .pymovements import from_pymovements, to_pymovements

__all__ = ["export_bids_events", "from_mne", "from_pymovements", "to_mne", "to_pymovements"]
