"""Interactive views for notebooks and the browser.

Each view is a `param` object that holds the state and answers requests. The modules in web/ draw it.
"""

from .opening import view
from .server import serve
from .teaching import interact

__all__ = ["interact", "serve", "view"]
