"""The time of one forecast beside the paper-size CXA-Transformer's, and how scoring grows with the data.

python benchmarks/forecast_speed.py
"""

import time
from collections.abc import Callable

import numpy as np

import gazelab as gl


def seconds(call: Callable[[], object], repeats: int) -> float:
    """The median CPU time of a call, after one to warm up."""
    times = []
    for _ in range(repeats + 1):
        started = time.process_time()
        call()
        times.append(time.process_time() - started)
    return float(np.median(times[1:]))


walks = gl.simulate_walks(24, scene=False)
train = walks.select(subject=walks.subjects[:4])
ours = gl.Forecaster().fit(train, steps=20, progress=False)  # the weights' values don't change the time
paper = gl.CXATransformer().fit(train, steps=1, batch_size=1, progress=False)

quarter_hour = np.arange(15 * 60 * 30) / 30
session = gl.Session.from_arrays(quarter_hour, np.outer(quarter_hour, [0, 0, 1.25]))
one = seconds(lambda: ours.predict(session, at=[800.0]), 100)
live = seconds(lambda: ours.predict(session.between(739, 800.01), at=[800.0]), 30)
cold = seconds(lambda: ours.predict(session.assign_attrs(), at=[800.0]), 10)
peer = seconds(lambda: paper.predict(session, at=[800.0]), 3)
print(f"paper-size CXA-Transformer, one forecast: {1e3 * peer:.0f} ms")
for name, taken in {"one forecast": one, "on a new last minute": live, "first on a 15-minute session": cold}.items():
    print(f"Forecaster, {name}: {1e3 * taken:.1f} ms, {taken / peer:.4f} of CXA's")
many = np.linspace(2, 890, 2000)
print(f"Forecaster, 2000 at once: {1e6 * seconds(lambda: ours.predict(session, at=many), 2) / len(many):.0f} µs each")

for people in (2, 20):
    test = walks.select(subject=walks.subjects[4 : 4 + people])
    count = gl.score_forecasts(ours, test, resamples=0).attrs["windows"]
    print(f"score_forecasts, {count:,} windows: {seconds(lambda test=test: gl.score_forecasts(ours, test), 1):.2f} s")
