"""A view as a Panel component, for layouts and Panel apps."""

import json
from typing import Any

from panel.custom import JSComponent

from .base import Message, View
from .wire import pack, program

ENTRY = """
export function render({ model, el }) {
  const app = start(el, (request) => model.send_msg(JSON.stringify(request)));
  model.on("msg:custom", (bytes) => app.receive(new DataView(bytes)));
  model.on("remove", app.stop);
}
"""


class PanelHost(JSComponent):
    _esm = program() + ENTRY

    def __init__(self, view: View, **params: Any) -> None:
        super().__init__(**{"sizing_mode": "stretch_width", "margin": 0} | params)
        self._shown = view
        view._hosts.add(self)

    def _handle_msg(self, data: str) -> None:
        self.deliver(self._shown._answer(json.loads(data)))

    def deliver(self, message: Message) -> None:
        self._send_msg(pack(message))
