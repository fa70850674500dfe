"""The paper's two forecasters that learn nothing."""

from typing import Any

import numpy as np

from ..errors import InputError
from ..session import rotation
from .base import Forecast, ForecastModel
from .kinematics import velocity
from .windows import Windows


class Baseline(ForecastModel):
    """A forecaster without weights, which reads head pose alone."""

    needs_fit = False

    def __init__(self, inputs: str = "Y", **config: Any) -> None:
        super().__init__(inputs, **config)
        if self.inputs != "Y":
            raise InputError(f"{type(self).__name__} reads only head pose: got inputs={inputs!r}, expected 'Y'.")

    @classmethod
    def migrate_config(cls, config: dict[str, Any]) -> dict[str, Any]:
        """Also drop the other inputs that format 1 stored and ignored."""
        return super().migrate_config(config) | {"inputs": "Y"}


class ConstantVelocity(Baseline):
    """Const_Vel: keeps the linear and angular velocity of the last `look_back` seconds, one step by default.

    With `look_back="tuned"`, `fit` chooses it. `turn_head=False` holds the head's rotation still.
    """

    def __init__(self, look_back: float | str | None = None, *, turn_head: bool = True, **protocol: Any) -> None:
        super().__init__(look_back=look_back, turn_head=turn_head, **protocol)
        longest = self.protocol.observe
        if look_back not in (None, "tuned") and not (isinstance(look_back, int | float) and 0 < look_back <= longest):
            raise InputError(f"look_back={look_back!r} must be 'tuned', or seconds above 0 and up to {longest:g}.")
        self.needs_fit = look_back == "tuned"

    @property
    def look_back(self) -> float:
        seconds = self.facts["look_back"] if self.needs_fit else self.config["look_back"] or 0
        return float(np.clip(seconds, self.protocol.lags[-2], self.protocol.lags[0]))

    def forecast(self, windows: Windows) -> Forecast:
        leads = self.protocol.leads.astype(np.float32)
        turns = windows.past(np.array([self.look_back, 0])).rotation
        then, now = turns[:, :1], turns[:, 1:]
        return {
            "position": velocity(windows, np.array([self.look_back])) * leads[:, None],
            "rotation": rotation.slerp(then, now, 1 + leads / self.look_back)
            if self.config["turn_head"]
            else now.repeat(len(leads), axis=1),
        }


class LinearExtrapolation(Baseline):
    """Lin_Ext: a least-squares line through each component of the observed position and quaternion."""

    def forecast(self, windows: Windows) -> Forecast:
        past = windows.past()
        project = np.vander(self.protocol.leads, 2) @ np.linalg.pinv(np.vander(-self.protocol.lags, 2))
        project = project.astype(np.float32)
        return {"position": project @ past.position, "rotation": rotation.normalize(project @ past.rotation)}
