import ETDQualitizer
import numpy as np
import pandas as pd
import pytest

import gazelab as gl
from gazelab.gaze import quality
from gazelab.gaze.track import Track
from gazelab.resources import BUNDLE


def test_features_of_known_movements(steps):
    time, x, y = steps(noise=0)
    features = gl.Gaze.from_arrays(time, x, y + 0.5 * time).features()
    known = {
        "fixation_rate": 2,
        "fixation_slope_v": 0.5,
        "fixation_path_speed_v": 0.5,
        "fixation_linear_r2_v": 1,
        "fixation_quadratic_r2_v": 1,
        "saccade_rate": 1.5,
        "saccade_amplitude_h": 6,
        "saccade_straightness": 1,
        "saccade_peak_speed_r": 6 * np.pi / 0.08,
        "saccade_acceleration_ratio": 1,
        "saccade_rise_to_fall": 1,
        "pso_share": 0,
    }
    assert features[list(known)].to_dict() == pytest.approx(known, rel=0.02)
    assert features["saccade_peak_acceleration"] == pytest.approx(3 * (np.pi / 0.04) ** 2, rel=0.1)


def test_drift_fits_match_numpy():
    time = np.arange(400) / 1000
    x = 0.3 * time - time**2 + np.random.default_rng(0).normal(0, 0.005, 400)
    features = gl.Gaze.from_arrays(time, x, time).features()
    for degree, name in enumerate(("linear", "quadratic"), 1):
        unexplained = np.var(x - np.polyval(np.polyfit(time, x, degree), time))
        assert features[f"fixation_{name}_r2_h"] == pytest.approx(1 - unexplained / x.var())


def test_all_58_features_are_finite_and_documented(reading):
    features, manual = reading.features(), (BUNDLE / "docs/gaze.md").read_text("utf-8")
    assert len(features) == 58 and np.isfinite(features).all()
    assert [name for name in features.index if f"`{name}`" not in manual and f"`{name[:-1]}{{h,v" not in manual] == []


def test_a_flat_recording_is_named_and_the_batch_finishes(reading):
    flat = gl.Gaze.from_arrays(reading.time, 0 * reading.time, 0 * reading.time)
    table = gl.Corpus.from_recordings({"flat": flat, "good": reading}).features()
    assert "never moves" in table.loc["flat", "problem"]
    assert table.loc["good"].drop("problem").tolist() == reading.features().tolist()


def test_loss_counts_missing_samples_and_holes_in_the_clock():
    time, x = np.r_[np.arange(400), 700 + np.arange(300)] / 1000, np.zeros(700)
    x[100:150] = np.nan
    result = gl.Gaze.from_arrays(time, x, x).quality()
    assert result[["data_loss", "gaps", "longest_gap"]].tolist() == pytest.approx([0.35, 2, 0.3])
    assert gl.Gaze.from_arrays(time, x * np.nan, x).quality()["data_loss"] == 1


def test_precision_and_accuracy_of_known_noise():
    x, y = np.random.default_rng(0).normal(0, 0.01, (2, 5000, 2))
    result = gl.Gaze.from_arrays(
        np.arange(5000) / 1000, x + np.array([0.3, 0.5]), y, target=np.zeros((5000, 2))
    ).quality()
    known = {"rms_s2s": 0.02, "std": 0.01 * 2**0.5, "bcea": 2.279e-4 * np.pi, "left_accuracy": 0.3, "accuracy": 0.4}
    assert result[list(known)].to_dict() == pytest.approx(known, rel=0.03)


def test_the_lag_behind_a_target_is_found():
    target = np.repeat(np.random.default_rng(0).uniform(-0.2, 0.2, (6, 2)), 1000, axis=0)
    gaze = gl.Gaze.from_arrays(np.arange(6000) / 1000, *np.roll(target, 230, axis=0).T)
    assert quality.lag(Track.of(gaze), target) == 230


@pytest.mark.parametrize("eye", ["left", "right"])
def test_quality_matches_etdqualitizer(real_data, eye):
    table = pd.read_csv(real_data / "targets/eyelink_binocular.tsv.xz", sep="\t")
    screen = ETDQualitizer.ScreenConfiguration(528, 297, 1920, 1080, 650)
    position, target = (np.column_stack(screen.pix_to_deg(table[f"{n}_x"], table[f"{n}_y"])) for n in (eye, "tar"))
    target[table["target_id"] < 1] = np.nan
    gaze = gl.Gaze.from_arrays(table["timestamp"] / 1000, *position.T, target=target)
    track = Track.of(gaze)
    holds = quality.holds(track, target)
    theirs = pd.DataFrame(
        {
            "accuracy": ETDQualitizer.accuracy(*position[start:stop].T, *target[start])[0],
            "rms_s2s": ETDQualitizer.rms_s2s(*position[start:stop].T)[0],
            "std": ETDQualitizer.std(*position[start:stop].T)[0],
            "bcea": ETDQualitizer.bcea(*position[start:stop].T)[0],
        }
        for start, stop in holds
    )
    assert len(theirs) == 9
    pd.testing.assert_frame_equal(pd.DataFrame(quality.on_targets(track, target, holds)), theirs, rtol=1e-3)
    assert gaze.quality()["data_loss"] >= ETDQualitizer.data_loss_from_invalid(*position.T) / 100
    summary = gaze.quality()[["accuracy", "rms_s2s"]]
    assert summary.to_numpy() == pytest.approx(theirs.median()[summary.index].to_numpy(), rel=0.15)
