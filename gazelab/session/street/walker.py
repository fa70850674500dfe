"""How the wearer moves: along a route, round other people, waiting at lights, with the eyes a step ahead."""

from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

from .. import rotation
from . import plan
from .crowd import STRIDE, Crowd

RATE = 50.0  # of the headset's log
TICK = 0.1  # seconds between the walker's decisions
LANES = np.linspace(-1.1, 1.1, 9)  # metres left of the path
FORESIGHT = np.array([0, 5, 10, 15, 20, 27])  # ticks
EYE_RANGE = np.array([38.0, 28.0])  # degrees of yaw and pitch, beyond which the head must turn
EYE_SPACING = 0.063


class Walk(NamedTuple):
    """The truth, at the log's rate."""

    time: np.ndarray
    arrays: dict[str, np.ndarray]  # named as in a Session
    heading: np.ndarray  # degrees, not wrapped
    speed: np.ndarray
    target: np.ndarray  # what the eyes are on, in words
    crowd: Crowd


def walk(corners: np.ndarray, familiar: bool, lead: float, rng: np.random.Generator) -> Walk:
    """Follow a route, with gaze `lead` seconds ahead of the heading."""
    crowd = Crowd(rng)
    ticks = _steer(plan.rounded_path(corners, rng.uniform(1.6, 2.1)), crowd, familiar, rng)
    time = np.arange(int((len(ticks[0]) - 1) * TICK * RATE)) / RATE
    place, heading, speed = (CubicSpline(np.arange(len(row)) * TICK, row)(time) for row in ticks)

    cycle, vigour = 2 * np.pi * speed.cumsum() / RATE / STRIDE, np.clip(speed / 1.2, 0, 1)
    sway = 0.022 * vigour * np.sin(cycle) * np.exp(-1j * np.radians(heading))
    position = plan.to_world(place + sway, rng.normal(1.62, 0.07) + 0.02 * vigour * np.cos(2 * cycle))
    gaze, target = _look(time, position, np.interp(time + lead, time, heading), speed, crowd, familiar, rng)

    # The head takes a share of each gaze shift, late, and also wanders by itself.
    straight = np.column_stack([heading, np.full(len(time), -5.0)])
    follow = 1 / (0.6 * RATE)
    head = straight + 0.3 * lfilter([follow], [1, follow - 1], gaze - straight, axis=0)
    head += np.column_stack([_wander(len(time), 0.9 * RATE, rng) * size for size in (6, 2)])
    head += gaussian_filter1d(gaze - head - np.clip(gaze - head, 6 - EYE_RANGE, EYE_RANGE - 6), 0.15 * RATE, axis=0)
    gaze = head + np.clip(gaze - head, -EYE_RANGE, EYE_RANGE) + rng.normal(0, 0.08, gaze.shape)
    nod, roll = 0.5 * vigour * np.cos(2 * cycle), 0.7 * vigour * np.sin(cycle) + _wander(len(time), 2 * RATE, rng)
    quaternions = rotation.from_euler(np.column_stack([nod - head[:, 1], head[:, 0], roll]))

    for blink in np.cumsum(rng.uniform(2.5, 8, len(time) // 100 + 1)):
        gaze[(time > blink) & (time < blink + 0.12)] = np.nan
    direction = rotation.direction(gaze)
    eyes = rotation.rotate(quaternions, rotation.RIGHT)[..., None] * [-EYE_SPACING / 2, EYE_SPACING / 2]
    converged = rotation.normalize((6 * direction[..., None] - eyes).swapaxes(1, 2)).swapaxes(1, 2)
    arrays = {"position": position, "rotation": quaternions, "gaze_origin": position, "gaze_direction": direction}
    arrays |= {"eye_origin": position[..., None] + eyes, "eye_direction": converged}
    return Walk(time, arrays, heading, speed, target, crowd)


def _wander(count: int, smoothness: float, rng: np.random.Generator) -> np.ndarray:
    """Smooth noise with a standard deviation of about 1."""
    return gaussian_filter1d(rng.normal(size=count), smoothness) * np.sqrt(2 * np.sqrt(np.pi) * smoothness)


def _steer(
    path: np.ndarray, crowd: Crowd, familiar: bool, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Map point, heading and speed at each tick."""
    marks = np.arange(len(path)) * plan.SPACING
    tangent = np.gradient(path) / np.abs(np.gradient(path))
    course = np.unwrap(np.angle(tangent))
    bend = gaussian_filter1d(np.minimum(np.abs(np.gradient(course)) / plan.SPACING / 0.5, 1), 8)
    leftward = 1j * tangent * (1 - 0.6 * bend)
    pace = np.clip(rng.normal(1.38 if familiar else 1.24, 0.12), 1, 1.7)
    pace = pace * (1 + 0.05 * _wander(len(path), 40, rng)) * (1 - 0.15 * bend)
    on_road = plan.is_road(path)
    kerbs = np.flatnonzero(on_road[1:] & ~on_road[:-1]).tolist()
    # Strangers stop once to find their bearings.
    pause_at, pause = rng.choice(marks[~on_road]), 0.0 if familiar else rng.uniform(2, 4)

    along, speed, lane, lane_rate, chosen = 0.0, pace[0], 0.0, 0.0, 0.0
    steps: list[tuple[float, float, float]] = []
    while along < marks[-1]:
        time, here = len(steps) * TICK, int(along / plan.SPACING)
        steps.append((along, lane, speed))
        wanted = pace[here]
        if kerbs and (room := marks[kerbs[0]] - 0.6 - along) < 1.5:
            if plan.may_cross(time + max(room, 0), abs(tangent[kerbs[0]].imag) > 0.7):
                kerbs.pop(0)
            else:
                wanted = min(wanted, max(0, room - 0.3))
        if along > pause_at and pause > 0 and not on_road[here]:
            wanted, pause = 0, pause - TICK
        if len(steps) % 4 == 1:
            soon = np.minimum(here + (FORESIGHT * TICK * speed / plan.SPACING).astype(int), len(path) - 1)
            options = path[soon] + LANES[:, None] * leftward[soon]
            gaps = np.abs(options[..., None] - crowd.places(time + FORESIGHT * TICK, path[here]))
            crowding = np.exp(-((gaps.min(axis=2) / 0.7) ** 2)).sum(axis=1)
            chosen = LANES[(crowding + 0.04 * LANES**2 + 0.08 * (LANES - lane) ** 2).argmin()]
        speed += (wanted - speed) * TICK / 0.45
        lane_rate += (np.clip(chosen - lane, -0.35, 0.35) * speed - lane_rate) * TICK / 0.35
        along, lane = along + speed * TICK, lane + lane_rate * TICK

    alongs, lanes, speeds = np.array(steps).T
    place = gaussian_filter1d(
        np.interp(alongs, marks, path) + lanes * np.interp(alongs, marks, leftward), 1.5, mode="nearest"
    )
    swerve = np.arctan2(np.gradient(lanes, TICK), np.maximum(speeds, 0.6))
    return place, 90 - np.degrees(np.interp(alongs, marks, course) + swerve), speeds


def _look(
    time: np.ndarray,
    position: np.ndarray,
    coming: np.ndarray,
    speed: np.ndarray,
    crowd: Crowd,
    familiar: bool,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Yaw and pitch of gaze in the world, as a chain of fixations about the `coming` heading, and their targets."""
    lengths = np.ceil((0.14 + rng.gamma(2.5, 0.11, len(time) // 7 + 1)) * RATE).astype(int)
    fixation = np.arange(len(lengths)).repeat(lengths)[: len(time)]
    count = fixation[-1] + 1
    middle = np.minimum(lengths.cumsum() - lengths // 2, len(time) - 1)[:count]
    here = position[middle, 0] + 1j * position[middle, 2]
    forward = np.exp(1j * np.radians(90 - coming[middle]))

    people = (crowd.places(time[middle], here) - here[:, None]) / forward[:, None]
    distance = np.where((np.abs(np.angle(people)) < 0.45) & (np.abs(people) > 2), np.abs(people), np.inf)
    who, chance = distance.argmin(axis=1), rng.random(count)
    is_idle = np.abs(np.gradient(coming) * RATE)[middle] < 12  # no turn is coming, so the eyes are free
    on_person = is_idle & (distance.min(axis=1) < 14) & (chance < 0.3)
    aside = is_idle & (chance > np.where(speed[middle] < 0.3, 0.5, 0.94 if familiar else 0.88))
    yaw = coming[middle] + rng.normal(0, 3.5, count) + aside * rng.choice([-1, 1], count) * rng.uniform(15, 32, count)
    pitch = np.where(aside, rng.uniform(-3, 12, count), rng.normal(-7, 4, count))
    points = (position[middle] + 9 * rotation.direction(np.column_stack([yaw, pitch])))[fixation]

    rows = np.flatnonzero(on_person[fixation])
    followed = crowd.places(time[rows], here[fixation[rows]])[np.arange(len(rows)), who[fixation[rows]]]
    points[rows] = plan.to_world(followed, 1.45)
    angles = rotation.yaw_pitch(points - position)
    angles[:, 0] = coming + (angles[:, 0] - coming + 180) % 360 - 180
    target = np.select([on_person, aside], ["a pedestrian", "the surroundings"], "the way ahead")
    return gaussian_filter1d(angles, 0.012 * RATE, axis=0), target[fixation]
