"""What all forecasters share: fitting on sessions, and forecasts in the world frame."""

from __future__ import annotations

from typing import Any, ClassVar, Self
from weakref import WeakKeyDictionary

import numpy as np
import torch
import xarray as xr
from numpy.typing import ArrayLike

from .. import clock, limits
from ..errors import InputError
from ..model import Model
from ..progress import progress
from ..session import rotation
from ..session.core import Session
from ..session.layout import LABELS
from ..training import Training
from ..training.fitting import reject_validation_settings, resolve_settings, track_fit, warn_unknown_subjects
from .inputs import parse_inputs, require_inputs
from .kinematics import best_look_back
from .regions import LEVELS
from .tracks import Tracks, Walks
from .windows import SLACK, Protocol, Windows

Forecast = dict[str, np.ndarray]

LAYOUT = {  # dimensions after `window`, and units
    "position": (("horizon", "axis"), "m"),
    "rotation": (("horizon", "quaternion"), "1"),
    "origin": (("axis",), "m"),
    "true_position": (("horizon", "axis"), "m"),
    "paths": (("path", "horizon", "axis"), "m"),
    "weight": (("path",), "1"),
    "region_radius": (("level", "horizon", "semiaxis"), "m"),
    "region_angle": (("horizon",), "deg"),
}
MAX_FLOAT32_COORDINATE = 8000.0  # metres from the origin within which float32 resolves half a millimetre

# A viewer asks about one session many times a second.
_recent: WeakKeyDictionary[Session, dict[str, Tracks]] = WeakKeyDictionary()


class ForecastModel(Model):
    """Observes `observe` seconds and predicts `horizon` seconds, at `rate` steps a second.

    A subclass writes `forecast`, and `learn` if it has anything to learn.
    """

    defaults = Training()
    needs_fit = True
    optional_inputs: ClassVar[str] = ""  # used where the sessions have them
    holds_out_people: ClassVar[bool] = False  # whether `learn` validates on training people that it leaves out

    def __init__(
        self, inputs: str = "Y", *, observe: float = 1.5, horizon: float = 3.5, rate: float = 30.0, **config: Any
    ) -> None:
        letters = parse_inputs(inputs)
        super().__init__(inputs=letters, observe=observe, horizon=horizon, rate=rate, **config)
        self.inputs, self.protocol = letters, Protocol(observe, horizon, rate)

    @classmethod
    def migrate_config(cls, config: dict[str, Any]) -> dict[str, Any]:
        """Drop the unknown keywords that constructors of format 1 stored and ignored."""
        return {name: value for name, value in config.items() if name in cls.list_keywords()}

    def describe_initial_state(self) -> dict[str, Any]:
        """Return the configuration alone, since `fit` draws new weights."""
        return self.describe_config()

    def get_initial_seed(self, training_seed: int) -> int:
        """Return the seed of the initial weights: the constructor's if it got one, else that of `fit`."""
        return training_seed if self.config.get("seed") is None else self.config["seed"]

    def forecast(self, windows: Windows) -> Forecast:
        """`position` (window, lead, 3) and `rotation` (window, lead, 4) in the canonical frame, from `windows.past()`.

        A model that knows its uncertainty adds `paths`, `weight`, `region_radius` and `region_angle`.
        """
        raise NotImplementedError

    def learn(self, windows: Windows, validation: Windows | None, settings: Training) -> dict[str, Any]:
        """Fit to a window on every row of the training sessions, and return facts to keep."""
        return {}

    def fit(self, train: Walks, validation: Walks | None = None, **training: Any) -> Self:
        """Learn from sessions, starting from new weights.

        Parameters
        ----------
        train : Corpus, list of Session or Session
        validation : Corpus, list of Session or Session, optional
            Sessions of people who are not in `train`.
        **training
            Fields of `gazelab.training.Training`, which replace those of `defaults`.

        Returns
        -------
        ForecastModel
            This model, fitted.
        """
        settings = resolve_settings(self.defaults, training)
        if validation is None and not self.holds_out_people:
            reject_validation_settings(training, "Pass sessions of other people as validation=.")
        tracks = Tracks.of(train, self.inputs)
        require_inputs([letter for letter in self.inputs if letter not in self.optional_inputs], tracks.inputs)
        windows, people = Windows.every(tracks, self.protocol, None), tracks.people
        held_out = None if validation is None else Windows.every(Tracks.of(validation, self.inputs), self.protocol)
        if held_out is not None:
            if shared := held_out.tracks.find_shared_people(people):
                raise InputError(f"{shared[:5]} are in both training and validation. Split with gazelab.split_walks.")
            people = people + held_out.tracks.people
        if held_out is not None or self.holds_out_people:
            warn_unknown_subjects(people, "held-out errors may be of training people, and too small")
        parts = {"training sessions": windows, "validation sessions": held_out} if settings.checkpoint else {}
        checksums = {name: part.tracks.compute_checksum() for name, part in parts.items() if part is not None}
        with track_fit(self, settings, **checksums) as settings:
            self.facts = {}  # an interrupted fit leaves the model marked as not fitted
            learned = self.learn(windows, held_out, settings)
        look_back = best_look_back(windows if held_out is None else held_out)
        self.facts = {"people": people, "simulated": tracks.simulated, "look_back": look_back} | learned
        return self.eval()

    def require_fitted(self) -> None:
        if self.needs_fit and not self.facts:
            raise InputError(f"This {type(self).__name__} is not fitted. Call .fit(train), or load a saved model.")

    @torch.inference_mode()
    def forecast_blind(self, windows: Windows) -> Forecast:
        """`forecast`, with the future put out of its reach, and its result checked for NaN and infinity."""
        forecast = self.forecast(windows.without_future())
        self.validate_output(f"a forecast of session {windows.tracks.names[windows.session[0]]!r}", *forecast.values())
        return forecast

    def can_predict(self, session: Session, at: ArrayLike) -> np.ndarray:
        """For each time in seconds, whether the session has a whole observation window that ends there."""
        return self._windows(session, at)[1]

    def predict(self, session: Session, at: ArrayLike | None = None) -> xr.Dataset:
        """Forecast in the world frame, from the samples up to each time in `at`.

        Parameters
        ----------
        session : Session
        at : float or array_like, optional
            Seconds from the start. By default, the end of each window that can be scored.

        Returns
        -------
        xarray.Dataset
            A `window` for each time. `true_position` is what followed, where known.

        Raises
        ------
        FloatingPointError
            If the model computes NaN or infinity.
        """
        self.require_fitted()
        if at is None:
            windows = Windows.every(self._tracks(session), self.protocol)
        else:
            windows, possible = self._windows(session, at)
            if not possible.all() or not possible.size:
                raise InputError(
                    f"Can't forecast {session.name} at {np.ravel(at)[~possible][:5].tolist()} s: that needs "
                    f"{self.protocol.observe:g} s before it with no gap, tracking jump or bad mark. The session runs "
                    f"from {session.time[0]:g} to {session.time[-1]:g} s; can_predict(session, at) tests times."
                )
        arrays = self._forecast_in_batches(windows)
        variables = {
            name: (("window", *dims), arrays[name], {"units": units})
            for name, (dims, units) in LAYOUT.items()
            if name in arrays
        }
        coords = {
            "at": ("window", session.time[windows.rows], {"units": "s"}),
            "row": ("window", windows.rows),
            "horizon": ("horizon", self.protocol.leads, {"units": "s"}),
            "axis": LABELS["axis"],
            "quaternion": LABELS["quaternion"],
        } | ({"level": list(LEVELS), "semiaxis": ["major", "minor"]} if "region_radius" in variables else {})
        attrs = {"model": type(self).__name__, "session": session.name, "simulated": windows.tracks.simulated}
        return xr.Dataset(variables, coords, attrs)

    def _forecast_in_batches(self, windows: Windows) -> Forecast:
        """World-frame forecasts, written batch by batch into arrays that are allocated once."""
        is_near_origin = np.abs(windows.origin).max() < MAX_FLOAT32_COORDINATE
        batches, start = list(windows.batches()), 0
        arrays: Forecast = {}
        for batch in progress(batches, "Forecasting") if batches[1:] else batches:
            forecast = self._in_world(batch)
            if "paths" in forecast and is_near_origin:  # most of the result's size
                forecast["paths"] = forecast["paths"].astype(np.float32)
            if not arrays:
                window_bytes = sum(values[0].nbytes for values in forecast.values())
                limits.require_bytes(len(windows) * window_bytes, "That many forecasts")
                arrays = {
                    name: np.empty((len(windows), *values.shape[1:]), values.dtype) for name, values in forecast.items()
                }
            for name, values in forecast.items():
                arrays[name][start : start + len(batch)] = values
            start += len(batch)
        return arrays

    def _in_world(self, windows: Windows) -> Forecast:
        result = self.forecast_blind(windows)
        known = self.protocol.leads <= windows.ahead[:, None] + SLACK
        result["true_position"] = np.where(known[..., None], windows.future().position, np.nan)
        for name in result.keys() & {"position", "true_position", "paths"}:
            result[name] = windows.to_world(result[name])
        result["rotation"] = rotation.multiply(windows.facing[:, None], result["rotation"])
        if "region_angle" in result:
            result["region_angle"] = (result["region_angle"] + np.angle(windows.heading, deg=True)[:, None]) % 180
        return {name: result[name] for name in LAYOUT if name in result} | {"origin": windows.origin}

    def _tracks(self, session: Session) -> Tracks:
        if not isinstance(session, Session):
            raise InputError(f"predict takes one session, not a {type(session).__name__}. Choose one: walks[name].")
        known = _recent.setdefault(session, {})
        if self.inputs not in known:
            known[self.inputs] = Tracks.of_session(session, self.inputs)
        return known[self.inputs]

    def _windows(self, session: Session, at: ArrayLike) -> tuple[Windows, np.ndarray]:
        tracks = self._tracks(session)
        try:
            times = np.ravel(np.asarray(at, float))
        except (TypeError, ValueError):
            raise InputError(f"at={at!r:.60} must be seconds from the start, such as [12.0, 30.5].") from None
        rows = np.maximum(np.searchsorted(tracks.reached, times + clock.TOLERANCE, "right") - 1, 0)
        windows = Windows.at(tracks, self.protocol, rows)
        is_fresh = np.abs(times - session.time[rows]) <= clock.GAP_STEPS / session.rate
        return windows, windows.has_past & is_fresh
