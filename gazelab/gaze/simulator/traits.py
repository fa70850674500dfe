"""What makes one simulated person's eyes differ from another's, and what the three ratings do to them."""

from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True)
class Traits:
    top_speed: float  # deg/s that the largest saccades approach
    half_amplitude: float  # degrees at which saccades reach half of that
    braking: float  # larger means an earlier peak of speed and a longer tail
    curvature: float  # sideways bow, as a share of the amplitude
    gain: float  # share of the way that a first saccade covers
    overshoot: float  # degrees by which the pupil overshoots after a large saccade
    wobble: float  # Hz of the oscillation that follows
    damping: float  # seconds in which it decays by a factor of e
    latency: float  # seconds from a target's jump to the saccade
    dwell: float  # median seconds between saccades in reading
    reading_step: float  # degrees
    microsaccade_rate: float  # a second
    drift: float  # degrees, standard deviation
    noise: float  # degrees, standard deviation of each axis
    noise_width: float  # seconds over which the noise is correlated
    noise_ratio: float  # vertical over horizontal
    blink_rate: float  # a second
    pupil: float  # area, in the tracker's units

    def peak_speed(self, amplitude: float) -> float:
        """The main sequence."""
        return self.top_speed * amplitude / (amplitude + self.half_amplitude)


def traits_of(subject: int, difficulty: float = 4, mental_tiredness: float = 4, eye_tiredness: float = 4) -> Traits:
    """The traits of a person, which depend on their number alone, under these ratings."""
    rng = np.random.default_rng([subject, 0x6A2E])

    def around(typical: float, spread: float) -> float:
        return float(typical * np.exp(spread * np.clip(rng.normal(), -2, 2)))

    rested = Traits(
        top_speed=around(610, 0.12),
        half_amplitude=around(6.0, 0.15),
        braking=around(4.0, 0.25),
        curvature=rng.normal(0, 0.035),
        gain=around(0.93, 0.025),
        overshoot=around(0.45, 0.45),
        wobble=around(42, 0.2),
        damping=around(0.009, 0.2),
        latency=around(0.19, 0.12),
        dwell=around(0.235, 0.12),
        reading_step=around(2.9, 0.15),
        microsaccade_rate=around(0.9, 0.4),
        drift=around(0.07, 0.25),
        noise=around(0.014, 0.15),
        noise_width=around(0.0011, 0.2),
        noise_ratio=around(1.1, 0.2),
        blink_rate=around(0.14, 0.5),
        pupil=around(2000, 0.25),
    )
    slowing, strain = 1 + 0.08 * (difficulty - 4), 2 ** ((eye_tiredness - 4) / 2.5)
    return replace(
        rested,
        latency=rested.latency * slowing,
        dwell=rested.dwell * slowing,
        top_speed=rested.top_speed * (1 - 0.07 * (mental_tiredness - 4)),
        noise=rested.noise * strain,
        blink_rate=rested.blink_rate * strain**0.5,
    )
