import numpy as np
import pytest

import gazelab as gl
from gazelab.session import calibration, footage, rotation
from gazelab.session.street import view


def quadratic(angles):
    yaw, pitch = angles.T
    return np.column_stack([500 + 9 * yaw + 0.03 * yaw**2 + 0.02 * yaw * pitch, 520 - 8 * pitch + 0.04 * pitch**2])


def fitted(walk, lag, outliers=0.0, source=None):
    """Calibrate on dots that follow a known map, with 1 px of noise."""
    rng, rows = np.random.default_rng(0), np.arange(len(walk))
    pointers = {"video_segment": rows * 2 // len(walk), "video_frame": rows, "has_video": rows >= 0}
    session = walk.assign(**{name: ("time", values) for name, values in pointers.items()})
    angles, rows = walk.gaze_angles()[:: 1 if source is None else source], rows[70:-70:6]
    pixels = quadratic(np.column_stack([np.interp((walk.time + lag)[rows], walk.time, angle) for angle in angles.T]))
    pixels += rng.normal(0, 1, pixels.shape)
    pixels[rng.random(len(rows)) < outliers] = [900, 100]  # a red sign that stays in view
    seen = np.isfinite(pixels[:, 0])
    dots = calibration.Dots(rows[seen], pixels[seen], (1024, 1024))
    return calibration.fit(session.assign_attrs(videos=["a", "b"]), dots, 2)


def test_a_known_map_and_lag_are_found_despite_outliers(walk):
    session = fitted(walk, -0.31, outliers=0.2)
    fit = session.calibration
    assert (fit.basis, fit.lag) == ("angles", pytest.approx(-0.31, abs=0.005))
    assert 1.1 < fit.error < 1.9
    assert fit.outliers / fit.dots == pytest.approx(0.2, abs=0.05)
    assert np.nanpercentile(np.abs(session.values("gaze_pixel") - quadratic(walk.gaze_angles())), 99) < 1


def test_drift_and_a_pause_between_parts(walk):
    lag = 0.001 * walk.time + 0.8 * (np.arange(len(walk)) * 2 >= len(walk))
    session = fitted(walk, lag)
    np.testing.assert_allclose(session.values("video_lag"), lag, atol=0.01)
    assert session.calibration.drift == pytest.approx(0.001, abs=2e-4)


def test_another_walk_s_video_is_refused(walk):
    with pytest.raises(gl.InputError, match="don't follow its gaze"):
        fitted(walk, 0, source=-1)


def test_from_rendered_video_to_a_synchronized_session(recording, tmp_path):
    raw = gl.read_session(recording[0]).with_annotations([{"pose_idx": 60, "annotation": "of this frame"}])
    assert raw.check()["fault"].tolist() == ["drift"]
    assert raw.check(decode=False).empty
    calibrated = raw.calibrate(frames=120)
    assert calibrated.calibration.lag == pytest.approx(0.25, abs=0.5 / 30)
    assert calibrated.calibration.error < 0.7
    position, head, gaze = (raw.values(name) for name in ("position", "rotation", "gaze_direction"))
    truth = view.camera(160).project(position + gaze, position, rotation.normalize(head))
    assert np.nanmedian(np.abs(calibrated.values("gaze_pixel") - truth)) < 0.3
    mended = calibrated.synchronize()
    assert mended.check().empty
    assert mended.values("video_frame")[50] in (42, 43)
    assert footage.locate(mended, mended.annotations["pose_idx"][0])[1] == pytest.approx(60, abs=1)
    mended.save(tmp_path / "a.h5")
    gl.export_egotraj(mended, tmp_path / "b.h5")
    for name in ("a.h5", "b.h5"):
        back = gl.open_walks(tmp_path / name)["recording"]
        np.testing.assert_array_equal(back.calibration.pixels(raw.gaze_angles()), mended.values("gaze_pixel"))
    assert mended.with_view("left").calibration is None


def test_stereo_video_follows_the_left_eye(recording, monkeypatch):
    session = gl.read_session(recording[0], offset=0.25)
    plain = gl.Session.frame
    monkeypatch.setattr(gl.Session, "frame", lambda self, row: np.hstack([plain(self, row)] * 2))
    calibrated = session.calibrate(frames=60)
    assert calibrated.calibration.error < 1
    assert np.nanmax(calibrated.values("gaze_dot")[:, 0]) < 160


def test_video_without_a_dot(walk, tmp_path, numbered_video):
    rows = np.arange(30)
    pointers = {"video_segment": rows * 0, "video_frame": rows, "has_video": rows >= 0}
    session = walk.between(0, 1).assign(**{name: ("time", values) for name, values in pointers.items()})
    session = session.assign_attrs(videos=[str(numbered_video(tmp_path / "a.mp4", 30))])
    assert session.check().empty
    with pytest.raises(gl.InputError, match="dot in 0 frames"):
        session.calibrate()
    assert session.assign(video_frame=("time", rows + 4)).check()[["fault", "row"]].to_numpy().tolist() == [
        ["video", 26]
    ]
