"""Showing a view in a notebook cell, over the kernel's own channel.

Panel's notebook channel holds each message back for 50 ms, and Panel takes a second to load. This one does neither.
"""

from typing import Any

import anywidget

from .base import Message, View
from .wire import pack, program

ENTRY = """
export default {
  render({ model, el }) {
    const app = start(el, (request) => model.send(request));
    model.on("msg:custom", (_, [bytes]) => app.receive(bytes));
    return app.stop;
  },
};
"""


class NotebookHost(anywidget.AnyWidget):
    _esm = program() + ENTRY

    def __init__(self, view: View) -> None:
        super().__init__()
        self._shown = view
        view._hosts.add(self)
        self.on_msg(self._request)

    def __repr__(self) -> str:
        return f"{self._shown!r} Run this cell to see it."

    def _request(self, _: Any, request: Message, buffers: Any) -> None:
        self.deliver(self._shown._answer(request))

    def deliver(self, message: Message) -> None:
        self.send({}, [pack(message)])
