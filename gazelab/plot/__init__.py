"""Plots as HoloViews objects. The names are listed in __init__.pyi."""

import lazy_loader

from ..arguments import wrap_public_names

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__getattr__ = wrap_public_names(__name__, __getattr__)
