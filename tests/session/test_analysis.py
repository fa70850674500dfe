import holoviews as hv
import numpy as np
import pandas as pd
import pytest

import gazelab as gl
from gazelab.session import rotation, shots
from gazelab.session.street import plan, view


def edited(session, name, rows, change):
    values = session.values(name).copy()
    values[rows] = change(values[rows])
    if name == "time":
        return gl.Session(session.data.assign_coords(time=values))
    return session.assign(**{name: (session.data[name].dims, values)})


def test_a_clean_walk_has_no_faults(walk):
    assert walk.check().empty
    assert walk.stretches().tolist() == [[0, len(walk)]]


@pytest.mark.parametrize(
    ("fault", "name", "rows", "change", "stretches"),
    [
        ("jump", "position", slice(300, None), lambda values: values + 0.4, 2),
        ("gap", "time", slice(300, None), lambda values: values + 2, 2),
        ("backwards", "time", slice(300, None), lambda values: values - 1, 2),
        ("backwards", "time", slice(300, None), lambda values: values - 1 / 30, 2),
        ("lost pose", "rotation", slice(300, 310), lambda values: values * np.nan, 2),
        ("invalid gaze", "gaze_direction", slice(300, 330), lambda values: values * np.nan, 1),
        ("invalid gaze", "gaze_direction", slice(300, 303), lambda values: -values, 1),
        ("frozen gaze", "gaze_direction", slice(299, 330), lambda values: values[0], 1),
    ],
)
def test_each_fault_is_found_where_it_was_put(walk, fault, name, rows, change, stretches):
    faulty = edited(walk, name, rows, change)
    assert faulty.check()[["fault", "row"]].to_numpy().tolist() == [[fault, 300]]
    assert len(faulty.stretches()) == stretches
    cleaned = faulty.clean([fault])
    assert cleaned.bad.argmax() == 300
    assert cleaned.data.drop_vars("bad").identical(faulty.data)
    assert np.isnan(cleaned.speed()[300])
    assert not cleaned.mark_bad(slice(None), False).bad.any()
    assert faulty.statistics()["distance"] == pytest.approx(walk.statistics()["distance"], abs=0.6)


def corner(side=1, turn=0.0, **attrs):
    """20 m north, then 10 m to one side at 1 m/s, then 5 s of standing. Gaze turns 1.5 s early."""
    time = np.arange(35 * 25) / 25
    position = np.column_stack([side * (time - 20).clip(0, 10), 1.6 + 0.03 * np.sin(12 * time), time.clip(0, 20)])
    gaze = rotation.direction(np.column_stack([90 * side * (time > 18.5), 0 * time]))
    head = rotation.from_yaw(90 * side * (time - 19).clip(0, 1) + turn)
    position, gaze = (rotation.rotate(rotation.from_yaw(turn), vectors) for vectors in (position, gaze))
    return gl.Session.from_arrays(time, position + turn, head, gaze_direction=gaze, **attrs)


@pytest.mark.parametrize(("side", "turn"), [(1, 0), (-1, 0), (1, 150)])
def test_statistics_known_by_hand(side, turn):
    session = corner(side, turn)
    facts = session.statistics()
    expected = {"duration": 35, "distance": 30, "median_speed": 1, "turns": 1, "gaze_lead": 1.5, "head_lead": 0.5}
    assert facts[list(expected)].to_dict() == pytest.approx(expected, abs=0.11)
    assert facts["stationary"] == pytest.approx(5 / 35, abs=0.01)
    assert session.turns()["angle"].tolist() == [pytest.approx(90 * side, abs=1)]
    assert session.between(18.6).gaze().data.position[0].values == pytest.approx([90 * side, 0], abs=1e-6)
    assert session.between(18.6).gaze().time[0] == pytest.approx(18.6)


def test_dtw_ignores_origin_north_direction_and_jumps():
    ends = {"from": "A", "to": "B"}
    back = gl.Session.from_arrays(corner().time, corner().values("position")[::-1], **{"from": "B", "to": "A"})
    jumped = edited(corner(**ends), "position", slice(100, None), lambda values: values + 30)
    walks = {"a": corner(**ends), "turned": corner(1, 70, **ends), "back": back, "jumped": jumped}
    walks |= {"mirror": corner(-1, **ends), "elsewhere": corner(**ends | {"to": "C"})}
    table = gl.route_distances(gl.Corpus.from_recordings(walks))
    assert len(table) == 10
    found = table[table["first"] == "a"].set_index("second")["dtw"]
    assert found[["turned", "back", "jumped"]].max() < 0.6
    points = np.interp(np.arange(31), [0, 20, 30], [0, 20j, 10 + 20j]) / np.exp(1j * np.angle(10 + 20j))
    cost = np.full((32, 32), np.inf)
    cost[0, 0] = 0
    for i, j in np.ndindex(31, 31):
        cost[i + 1, j + 1] = abs(points[i] - points[j].conj()) ** 2 + min(cost[i, j], cost[i + 1, j], cost[i, j + 1])
    assert found["mirror"] == pytest.approx(np.sqrt(cost[-1, -1]), rel=0.01)


def test_the_simulator_s_truth_is_recovered(tmp_path):
    walks = gl.simulate_walks(6, scene=False, seed=1)
    table = gl.walk_statistics(walks)
    totals = gl.walk_totals(table)
    assert (table["gaze_lead"] - walks.index["gaze_lead"]).abs().median() < 0.15
    assert 1 < totals["mean_speed"] < 1.5
    assert 0.02 < totals["stationary"] < 0.2
    assert walks.check().empty
    for session in walks.values():
        x, z = session.values("position")[:, ::2].T
        goal = plan.LINES[list(plan.WAYPOINTS[session.attrs["to"]])]
        assert np.hypot(x[-1] - goal[0], z[-1] - goal[1]) < 2.5
        assert (np.abs(np.array([x, z]) % plan.PITCH - plan.PITCH / 2).max(axis=0) > plan.WALL).all()
    for result in (table, totals, session.turns(), session.check(), gl.route_distances(walks)):
        gl.save(result, tmp_path / "result.h5")
        assert gl.load(tmp_path / "result.h5").equals(result)
    assert totals.attrs["simulated"]


def test_seeds(walk):
    short = gl.simulate_walks(3, 5, scene=False)["walk_01"]
    np.testing.assert_array_equal(short.values("position"), walk.values("position")[:150])
    assert not np.allclose(
        gl.simulate_walks(1, 5, seed=5, scene=False)["walk_01"].values("position"), short.values("position")
    )


def test_true_scene_features_agree_with_each_other():
    data = gl.simulate_walks(1, 40)["walk_01"].data
    age = data.time.values - data.shot_time.values[data.shot_index]
    assert age.min() >= 0
    assert age.max() < 0.5
    classes, depth = data.segmentation.values, data.depth.values
    assert depth[classes == shots.CLASSES.index("sky")].max() == 0
    assert depth[:, -1].mean() > 3 * depth[:, 32].mean()
    nearest = data.people_box.values[:, 0]
    near = np.flatnonzero(nearest[:, 3] - nearest[:, 1] > 0.2)
    u, v = np.minimum(data.people_center.values[near, 0] * shots.GRID, shots.GRID - 1).astype(int).T
    assert len(near) > 5
    assert np.mean(classes[near, v, u] == shots.CLASSES.index("person")) > 0.8
    assert view.camera(100).project(np.array([1.0, 1, 5]), np.zeros(3), np.array([1.0, 0, 0, 0])) == pytest.approx(
        [60.2, 38.8], abs=0.1
    )


@pytest.mark.parametrize("rows", [1, 2, 30])
@pytest.mark.parametrize("value", [0, np.nan])
def test_sessions_with_next_to_nothing_in_them(rows, value):
    session = gl.Session.from_arrays(np.arange(rows) / 30, np.full((rows, 3), value), name="<i>")
    assert session.statistics()["distance"] == 0
    assert len(session.clean()) == len(session.gaze()) == rows
    assert "<i>" not in session._repr_html_()


def test_plots(walk, recording):
    faulty = edited(walk, "position", slice(300, None), lambda values: values + 3)
    walks = gl.Corpus.from_recordings({"a": walk, "b": faulty})
    filmed = gl.read_session(recording[0]).calibrate(frames=100)
    plots = [gl.plot.routes(walks), gl.plot.speeds(gl.walk_statistics(walks)), gl.plot.gaze_lead(walks)]
    for plot in [*plots, gl.plot.timeline(faulty)[0], gl.plot.calibration(filmed)[0]]:
        assert "simulated" in hv.render(plot).title.text
    assert [np.isnan(line["x"]).sum() for line in plots[0].get(0).data] == [2, 3]
    gaze, _, path = (pd.Series(curve["turned"], curve["turn_time"]) for curve in plots[2].Curve)
    assert (path > 0).idxmax() - (gaze > 0).idxmax() == pytest.approx(walk.attrs["gaze_lead"], abs=0.3)
    assert gl.plot.filmstrip(filmed, [1, 2]).size == (434, 217)
    assert hv.render(gl.plot.gaze_lead(walk.between(0, 2))).title.text.startswith("0 turns")
