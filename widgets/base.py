"""What all views share: requests from the browser, news for it, and the ways of being shown."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any, ClassVar, Protocol, TypeVar
from weakref import WeakSet

import param

from gazelab.errors import InputError

Message = dict[str, Any]
F = TypeVar("F", bound=Callable[..., Any])

log = logging.getLogger("gazelab")
_revisions = count(1)


class Host(Protocol):
    def deliver(self, message: Message) -> None: ...


def served(method: F) -> F:
    """Let the browser call this method. It can call no others."""
    method.is_served = True  # type: ignore[attr-defined]
    return method


def is_headless() -> bool:
    """Whether a program is running the notebook. Unlike a person's front end, it refuses to be asked for input."""
    from IPython import get_ipython

    return not getattr(get_ipython(), "parent_header", {}).get("content", {}).get("allow_stdin", False)


class View(param.Parameterized):
    """A subclass gives `_opening`, `_still` and its `served` methods. web/app.js picks the drawing by `kind`."""

    kind: ClassVar[str]

    def __init__(self, **params: Any) -> None:
        self._hosts: WeakSet[Host] = WeakSet()
        self._lock = threading.RLock()  # JupyterLab's requests arrive on another thread than the cells
        self._revision = next(_revisions)
        self._asker: int | None = None
        super().__init__(**params)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"

    def _opening(self) -> Message:
        """All that the browser needs for its first paint."""
        raise NotImplementedError

    def _still(self) -> list[Any]:
        """What to display where nobody can interact."""
        raise NotImplementedError

    def _answer(self, request: Message) -> Message:
        """The reply to a request. One that was made before the view was last rebuilt is not carried out."""
        reply = {"id": request.get("id")}
        with self._lock:
            try:
                if request["method"] == "open":
                    return reply | {"result": self._opening() | {"kind": self.kind}, "revision": self._revision}
                if request.get("revision") != self._revision:
                    return reply | {"stale": True}
                method = getattr(type(self), request["method"], None)
                if not getattr(method, "is_served", False):
                    raise InputError(f"The view has no request {request['method']!r}. Reload the page.")
                return reply | {"result": getattr(self, request["method"])(**request.get("args", {}))}
            except (ValueError, OSError) as error:
                return reply | {"error": str(error)}
            except Exception as error:  # the browser must never be left waiting
                log.exception("The view failed")
                return reply | {"error": f"{type(error).__name__}: {error}"}

    def _tell(self, event: str, /, **data: Any) -> None:
        for host in list(self._hosts):
            host.deliver({"event": event, "data": data})

    def _rebuild(self) -> None:
        self._revision = next(_revisions)
        self._tell("rebuild")

    @contextmanager
    def _asked(self) -> Iterator[None]:
        """Within this, parameters change because the browser said so, and it need not be told."""
        self._asker = threading.get_ident()
        try:
            yield
        finally:
            self._asker = None

    @property
    def _is_asked(self) -> bool:
        return self._asker == threading.get_ident()

    def __panel__(self) -> Any:
        from .panel_host import PanelHost

        return PanelHost(self)

    def _ipython_display_(self) -> None:
        from IPython.display import display

        if is_headless():
            display(*self._still())
        else:
            from .notebook_host import NotebookHost

            display(NotebookHost(self))
