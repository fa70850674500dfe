"""Analyse, synthesise and forecast eye and head movements."""

import lazy_loader

from .arguments import wrap_public_names
from .resources import BUNDLE

__version__ = "0.1.0"

# In a checkout, widgets/ lies beside the package; this makes it gazelab.widgets there too.
__path__ = list(dict.fromkeys([*__path__, str(BUNDLE)]))

# The public names are listed in __init__.pyi, and each is imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__getattr__ = wrap_public_names(__name__, __getattr__)
