"""The gaze explorer's state: the detector, the generator's conditions, and the stretch of time in view."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import param

from gazelab.errors import InputError, require_choice
from gazelab.gaze.core import Gaze
from gazelab.scene.arguments import reject_unused_arguments
from gazelab.tables import RATINGS

from .base import Message, View, served

FIRST_SECONDS = 10.0
EXCERPT = 120.0  # seconds of a longer recording that are synthesised at a time

# For each detector, its title and the sliders: setting, label, unit, least, most, step.
MIN_FIXATION = ("min_fixation", "Shortest fixation", "s", 0.0, 0.3, 0.005)
MIN_SACCADE = ("min_saccade", "Shortest saccade", "s", 0.0, 0.04, 0.001)
DETECTORS: dict[str, tuple[str, list[tuple[Any, ...]]]] = {
    "mnh": (
        "Nyström–Holmqvist",
        [("peak_speed", "Peak speed", "°/s", 10, 200, 1), ("edge_speed", "Edge speed", "°/s", 2, 60, 1), MIN_FIXATION],
    ),
    "ivt": ("I-VT", [("threshold", "Speed threshold", "°/s", 5, 300, 1), MIN_FIXATION, MIN_SACCADE]),
    "idt": ("I-DT", [("threshold", "Dispersion", "°", 0.1, 5, 0.05), MIN_FIXATION]),
    "microsaccades": ("Microsaccades", [("factor", "Deviations", "", 2, 15, 0.5), MIN_SACCADE]),
}
CONDITIONS = ("identity", "task", "state", "seed")


class GazeExplorer(View):
    """Position, speed and scanpath with events, and synthetic gaze beside them if there is a model."""

    kind = "gaze"

    window = param.Range(doc="The seconds in view.")
    eye: Any = param.Selector(doc="The eye shown, where there are two.")
    method: Any = param.Selector(default="mnh", objects=list(DETECTORS), doc="The event detector.")
    settings = param.Dict({}, doc="Its settings, as for Gaze.events.")
    identity: Any = param.Selector(doc='"own", "typical", "new", or a name in `identities`.')
    task: Any = param.Selector(doc="A task that the model knows, or None for the recording's own.")
    state = param.Dict({}, doc="Ratings from 1 to 7 that replace the recording's own.")
    seed = param.Integer(0, bounds=(0, 2**31))

    def __init__(self, gaze: Gaze, *, model: Any = None, identities: Mapping[str, Gaze] | None = None) -> None:
        require_generator(model)
        if model is None or "identity" not in model.supports:
            reject_unused_arguments("without a model= that supports identities", identities=identities is not None)
        if identities is not None and not isinstance(identities, Mapping):
            raise InputError("identities= takes a corpus, or a dictionary from names to recordings.")
        super().__init__(window=(float(gaze.time[0]), float(gaze.time[0] + min(gaze.duration, FIRST_SECONDS))))
        self._gaze, self._model, self._identities = gaze, model, identities or {}
        self._supports: frozenset[str] = frozenset() if model is None else model.supports
        self._memory: dict[str, tuple[Any, Any]] = {}
        people = ["typical", "new"] * ("new identity" in self._supports) + list(self._identities)
        self.param.identity.objects = ["own", *(people if "identity" in self._supports else [])]
        self.param.task.objects = [None, *(model.tasks if "task" in self._supports else [])]
        self.param.eye.objects = list(gaze.eyes) or [None]
        self.param.update(identity="own", task=None, eye=gaze.best_eye().attrs["eye"] if gaze.eyes else None)

    def __repr__(self) -> str:
        return f"<GazeExplorer of {self._gaze.title}>"

    @property
    def gaze(self) -> Gaze:
        """The recording, or its chosen eye."""
        return self._remember("gaze", self.eye, lambda: self._gaze.eye(self.eye) if self.eye else self._gaze)

    @property
    def events(self) -> pd.DataFrame:
        """The events, with the detector as it is set."""
        return self._traces("real", self.gaze).events(self.method, self.settings)

    @property
    def synthetic(self) -> Gaze | None:
        """The model's output under the chosen conditions. Of a long recording, the two minutes around `window`."""
        if self._model is None:
            return None
        gaze, conditions = self.gaze, {name: getattr(self, name) for name in CONDITIONS}
        start = None
        if gaze.duration > EXCERPT:  # excerpts overlap by half, so one of them holds any window of up to a minute
            start = gaze.time[0] + max(0.0, self.window[0] - gaze.time[0]) // (EXCERPT / 2) * (EXCERPT / 2)

        def sample() -> Gaze:
            identity = self._identities.get(self.identity, None if self.identity == "own" else self.identity)
            excerpt = gaze if start is None else gaze.between(start, start + EXCERPT)
            return self._model.sample(excerpt, **conditions | {"identity": identity, "state": self.state or None})

        return self._remember("synthetic", (self.eye, start, repr(conditions)), sample)

    def _remember(self, name: str, key: Any, make: Any) -> Any:
        if name not in self._memory or self._memory[name][0] != key:
            self._memory[name] = key, make()
        return self._memory[name][1]

    def _traces(self, name: str, gaze: Gaze) -> Any:
        from .traces import Traces

        return self._remember(f"{name} traces", gaze, lambda: Traces(gaze))

    @cached_property
    def _detectors(self) -> Message:
        from gazelab.gaze import events

        keys = ("name", "label", "unit", "min", "max", "step")
        return {
            method: {
                "title": title,
                "sliders": [
                    dict(zip(keys, slider, strict=True))
                    | {"value": inspect.signature(events.DETECTORS[method]).parameters[slider[0]].default}
                    for slider in sliders
                ],
            }
            for method, (title, sliders) in DETECTORS.items()
        }

    @param.depends("method", watch=True)
    def _drop_other_settings(self) -> None:
        if not self._is_asked:
            own = [slider[0] for slider in DETECTORS[self.method][1]]
            self.settings = {name: value for name, value in self.settings.items() if name in own}

    @param.depends("window", "eye", "method", "settings", *CONDITIONS, watch=True)
    def _changed(self) -> None:
        if not self._is_asked:
            self._rebuild()

    @served
    def _draw(self, choices: Message, width: int) -> Message:
        """Take the browser's choices, and give what they show."""
        for name in choices:
            require_choice("choice", name, self._choices())
        with self._asked():
            self.param.update(choices | {"window": tuple(choices.get("window", self.window))})
        result = {"real": self._part("real", self.gaze, width)}
        try:
            if (synthetic := self.synthetic) is not None:
                result["synthetic"] = self._part("synthetic", synthetic, width)
        except InputError as error:
            return result | {"problem": str(error)}
        return result

    def _part(self, name: str, gaze: Gaze, width: int) -> Message:
        return self._traces(name, gaze).drawing(self.window, width, self.method, self.settings)

    def _choices(self) -> Message:
        return {name: getattr(self, name) for name in ("window", "eye", "method", "settings", *CONDITIONS)}

    def _opening(self) -> Message:
        gaze, model = self.gaze, self._model
        generator = model is not None and {
            "name": type(model).__name__,
            "supports": sorted(self._supports),
            "identities": list(self.param.identity.objects),
            "tasks": list(self.param.task.objects),
            "ratings": {name: gaze.attrs.get(name, np.nan) for name in RATINGS},
        }
        return {
            "name": self._gaze.name,
            "mark": self._gaze.mark,
            "facts": self._gaze._summary(),
            "eyes": self._gaze.eyes,
            "choices": self._choices(),
            "detectors": self._detectors,
            "generator": generator,
            "real": self._part("real", gaze, 1000),
        } | self._traces("real", gaze).overview()

    def _still(self) -> list[Any]:
        from gazelab import plot

        real, synthetic = self.gaze.between(*self.window), self.synthetic
        if synthetic is None:
            events = self.events[self.events["onset"].between(*self.window)]
            return [plot.trace(real, events), plot.scanpath(real, events)]
        made = synthetic.between(*self.window)
        return [plot.trace({"real": real, "synthetic": made}), plot.scanpath(made)]


def require_generator(model: Any) -> None:
    if model is not None and not (hasattr(model, "enrol") and model.facts):
        raise InputError("model= takes a trained generator, such as gazelab.Synthesizer.pretrained().")
