"""Where and when each of GazeBase's seven tasks makes a person want to look."""

from collections.abc import Callable, Iterator
from itertools import count

import numpy as np
from numpy.random import Generator

from .traits import Traits

# Places are complex numbers: degrees rightwards + 1j * degrees upwards. A task yields (seconds, place) for ever.
Cues = Iterator[tuple[float, complex]]


def fixation(traits: Traits, rng: Generator) -> Cues:
    yield 0.0, 0j
    yield np.inf, 0j


def horizontal_saccades(traits: Traits, rng: Generator) -> Cues:
    yield 0.0, 0j
    for second in count(1):
        yield second, 15 if second % 2 else -15


def random_saccades(traits: Traits, rng: Generator) -> Cues:
    place = 0j
    for second in count():
        yield second, place
        previous = place
        while abs(place - previous) < 2:
            place = _anywhere(rng)


def reading(traits: Traits, rng: Generator) -> Cues:
    time = 0.0
    for line in count():
        x, end, height = rng.normal(-14, 0.5), rng.uniform(6, 15), 9 - 1.25 * (line % 16)
        while x < end:
            yield time, complex(x, height + rng.normal(0, 0.12))
            time += traits.dwell * rng.lognormal(0, 0.3)
            is_regression = x > -10 and rng.random() < 0.14
            x += traits.reading_step * rng.lognormal(0, 0.3) * (-0.6 if is_regression else 1)


def video(traits: Traits, rng: Generator) -> Cues:
    time, place = 0.0, 0j
    while True:
        yield time, place
        time += 1.7 * traits.dwell * rng.lognormal(0, 0.5)
        if rng.random() < 0.4:  # something else catches the eye, mostly near the centre
            place = complex(rng.normal(0, 6), rng.normal(0, 3))
        else:
            place += rng.uniform(1, 3) * np.exp(2j * np.pi * rng.random())


def game(traits: Traits, rng: Generator) -> Cues:
    time, place = 0.0, 0j
    while True:
        yield time, place
        time += 1.5 * traits.dwell * rng.lognormal(0, 0.45)
        place = min((_anywhere(rng) for _ in range(3)), key=lambda ball: abs(ball - place))


def _anywhere(rng: Generator) -> complex:
    return complex(rng.uniform(-15, 15), rng.uniform(-9, 9))


PLANS: dict[str, Callable[[Traits, Generator], Cues]] = {
    "FXS": fixation,
    "HSS": horizontal_saccades,
    "RAN": random_saccades,
    "TEX": reading,
    "VD1": video,
    "VD2": video,
    "BLG": game,
}
WITH_TARGET = ("FXS", "HSS", "RAN")  # their cues are a dot on the screen, which the eye follows after a latency
