"""What `fit` and `sample` promise, whichever the model."""

import subprocess
import sys
from copy import deepcopy

import numpy as np
import pytest
import torch
import xarray as xr

import gazelab as gl


@pytest.fixture(params=["diffusion_model", "pretrained"])
def model(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def reading():
    return gl.simulate_gaze(task="TEX", seconds=1.234)


def test_output_has_the_inputs_clock_and_gaps(model, blink):
    made = model.sample(blink)
    np.testing.assert_array_equal(made.time, blink.time)
    np.testing.assert_array_equal(np.isnan(made.position), np.isnan(blink.position))
    np.testing.assert_allclose(made.position[50:950:50], blink.position[50:950:50], atol=1e-4)
    np.testing.assert_allclose(made.position[1300::50], blink.position[1300::50], atol=1e-4)
    assert "synthetic" in repr(made)


@pytest.mark.parametrize("rate", [60, 250, 500, 2000])
def test_other_rates_and_a_long_pause(pretrained, rate):
    time = np.concatenate([np.arange(rate), 86_400 * rate + np.arange(rate)]) / rate
    gaze = gl.Gaze.from_arrays(time, np.where(time > 1, 10.0, 0), np.sin(time))
    made = pretrained.sample(gaze)
    np.testing.assert_array_equal(made.time, gaze.time)
    assert np.abs(made.position - gaze.position).max() < 0.5


@pytest.mark.parametrize("kept", [np.arange(2), np.arange(123), np.flatnonzero(np.arange(1234) % 20)])
def test_too_little_for_an_identity_gives_the_typical_person(pretrained, reading, kept):
    gaze = gl.Gaze(reading.data.isel(time=kept))
    made = pretrained.sample(gaze)
    assert made.attrs["identity"] == "typical"
    assert np.nanmean(np.abs(made.position - gaze.position)) < 0.3


def test_seeds_and_saving(model, reading, tmp_path):
    state, made = torch.get_rng_state(), model.sample(reading, seed=3)
    model.save(tmp_path / "model.safetensors")
    xr.testing.assert_identical(gl.load(tmp_path / "model.safetensors").sample(reading, seed=3).data, made.data)
    assert not np.array_equal(model.sample(reading, seed=4).position, made.position, equal_nan=True)
    assert torch.equal(state, torch.get_rng_state())
    with pytest.raises(gl.InputError, match="not a EKYT"):
        gl.EKYT.load(tmp_path / "model.safetensors")


def test_plain_integration_drifts(diffusion_model, reading):
    made = diffusion_model.sample(reading, anchor=False, sampler="fast")
    assert np.nanmax(np.abs(made.position - reading.position)[::50]) > 0.01
    np.testing.assert_allclose(made.position[0], reading.position[0])


def test_another_identity_drops_the_sources_name(pretrained, blink, reading):
    made = pretrained.sample(blink, identity=reading)
    assert "subject" not in made.attrs
    assert "blink" not in repr(dict(made.attrs))
    np.testing.assert_array_equal(pretrained.sample(blink, identity=pretrained.enrol(reading)).position, made.position)


def test_conditions_that_cannot_be_met(pretrained, diffusion_model, reading):
    slow = gl.Gaze(reading.data.isel(time=slice(None, None, 10)))
    for call, message in [
        (lambda: pretrained.sample(reading, state={"difficulty": 3}), "saw no ratings"),
        (lambda: diffusion_model.sample(reading, state={"difficulty": 9}), "from 1 to 7"),
        (lambda: diffusion_model.sample(reading, state={"tired": 2}), "eye_tiredness"),
        (lambda: diffusion_model.sample(reading, identity="new"), "identity="),
        (lambda: pretrained.sample(reading, identity=slow), "too little detail"),
        (lambda: pretrained.sample(reading, identity=np.ones(3)), "128 numbers"),
        (lambda: pretrained.upsample(reading), "1000 Hz already"),
        (lambda: gl.Synthesizer("small").sample(reading), "not trained"),
        (lambda: pretrained.sample(gl.Gaze.from_arrays([0, 0.001], [np.nan] * 2, [0, 0])), "no usable samples"),
    ]:
        with pytest.raises(gl.InputError, match=message):
            call()


def test_an_unseen_task_is_any_task(model, reading):
    unseen, other, seen = (model.sample(reading, task=task).position for task in ("driving", "cooking", "TEX"))
    np.testing.assert_array_equal(unseen, other)
    assert not np.array_equal(unseen, seen, equal_nan=True)


def test_nothing_long_enough(reading):
    with pytest.raises(gl.InputError, match=r"Nothing to train on.*5 s"):
        gl.EyeMakeYou().fit(gl.Corpus.from_recordings([reading]))


def test_an_interrupted_fit_resumes_to_the_same_weights(people, tmp_path, caplog):
    unrated = [
        gl.Gaze(gaze.data.drop_attrs(deep=False)).assign_attrs(name=name, subject=gaze.attrs["subject"])
        for name, gaze in people.items()
    ]
    lost = gl.Gaze.from_arrays([0, 0.001], [np.nan] * 2, [0, 0], name="lost")
    corpus, settings = gl.Corpus.from_recordings([*unrated, lost]), {"steps": 6, "batch_size": 8, "validations": 1}

    def interrupt(history):
        if history.attrs["stage"] == "sampler":
            raise KeyboardInterrupt

    model = gl.Synthesizer("small")
    with pytest.raises(KeyboardInterrupt):
        model.fit(corpus, checkpoint=tmp_path, callback=interrupt, **settings)
    model.fit(corpus, checkpoint=tmp_path, **settings)
    assert model.fingerprint == gl.Synthesizer("small").fit(corpus, **settings).fingerprint
    assert "Skipped lost" in caplog.text
    assert "state" not in model.supports
    assert len(model.facts["subjects"]) == 3
    assert not set(model.facts["subjects"]) & set(model.facts["validation_subjects"])


def test_training_and_sampling_import_no_plotting_package():
    program = """
import sys, gazelab as gl
assert not {"torch", "panel"} & set(sys.modules)
people = gl.simulate_gazebase(people=3, tasks=["TEX"], seconds=1.5)
gl.EyeMakeYou("small").fit(people, steps=1, batch_size=1).sample(next(iter(people.values())), sampler="fast")
assert not {"panel", "holoviews", "bokeh", "matplotlib", "IPython", "ipywidgets"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_seeds_may_come_from_numpy_and_mistakes_are_named(model, reading):
    np.testing.assert_array_equal(
        model.sample(reading, seed=np.int64(3)).position, model.sample(reading, seed=3).position
    )
    with pytest.raises(gl.InputError, match="seed must be a whole number"):
        model.sample(reading, seed=None)
    with pytest.raises(gl.InputError, match=r"no option 'identiy'\. It takes identity"):
        model.sample(reading, identiy=reading)


def test_tasks_match_in_any_letter_case(model, reading):
    lower, upper, unseen = (model.sample(reading, task=task).position for task in ("tex", "TEX", "chess"))
    np.testing.assert_array_equal(lower, upper)
    assert not np.array_equal(upper, unseen)


def test_the_output_says_which_task_was_used(pretrained, reading, caplog):
    def get_tasks(gaze, **conditions):
        attrs = pretrained.sample(gaze, **conditions).attrs
        return attrs["task"], attrs["task_used"]

    assert get_tasks(reading) == get_tasks(reading, task="Reading") == ("TEX", "TEX")
    assert get_tasks(reading, task="random saccades") == ("RAN", "RAN")
    assert get_tasks(reading.assign_attrs(task="BLG")) == ("BLG", "any")
    assert not caplog.text
    assert get_tasks(reading, task="raeding") == ("any", "any")
    assert "Did you mean 'reading'?" in caplog.text
    by_name, by_code = (pretrained.sample(reading, task=task).position for task in ("reading", "TEX"))
    np.testing.assert_array_equal(by_name, by_code)


def test_a_model_without_a_task_condition_refuses_one(people, reading):
    model = gl.VAE().fit(people, steps=2, batch_size=4)
    assert "task_used" not in model.sample(reading.assign_attrs(task_used="RAN")).attrs
    with pytest.raises(gl.InputError, match="VAE takes no task"):
        model.sample(reading, task="RAN")


def test_a_slow_recording_keeps_its_subject(pretrained):
    attrs = pretrained.sample(gl.simulate_gaze(subject=5, seconds=1, rate=250)).attrs
    assert (attrs["subject"], attrs["identity"]) == (5, "typical")


def test_an_identity_vector_belongs_to_its_encoder(model, people, reading, tmp_path):
    gl.save(model.enrol(reading), tmp_path / "identity.h5")
    model.save(tmp_path / "model.safetensors")
    vector, other = gl.load(tmp_path / "identity.h5"), gl.load(tmp_path / "model.safetensors")
    expected = model.sample(reading, identity=reading).position
    np.testing.assert_array_equal(other.sample(reading, identity=vector).position, expected)
    other.fit(people, steps=1, batch_size=2).sample(reading, identity=vector)  # the encoder is frozen
    other.ekyt.folds[0].deviation += 1
    with pytest.raises(gl.InputError, match=r"another model \(it differs in encoder_checksum\)"):
        other.sample(reading, identity=vector)
    assert other.sample(reading, identity=vector.values).attrs["identity"] == "given"


def test_an_identity_comes_from_one_person(pretrained, people, reading):
    for recordings in (people, list(people.values())):
        with pytest.raises(gl.InputError, match="recordings of 4 subjects"):
            pretrained.sample(reading, identity=recordings)
    with pytest.raises(gl.InputError, match="expected a Gaze"):
        pretrained.enrol([])


def test_non_finite_output_raises(model, reading):
    damaged, slow = deepcopy(model), gl.Gaze(reading.data.isel(time=slice(None, None, 10)))
    vector = model.enrol(reading).values
    for parameter in damaged.parameters():
        parameter.data.view(-1)[0] = np.nan
    for call in (lambda: damaged.sample(reading), lambda: damaged.upsample(slow, identity=vector)):
        with pytest.raises(FloatingPointError, match="NaN or infinity for gaze"):
            call()
    with pytest.raises(FloatingPointError, match="the identity vector"):
        damaged.enrol(reading)


def test_several_recordings_enrol_as_their_mean(model, reading):
    both = [reading, gl.simulate_gaze(task="TEX", seconds=1, seed=1)]
    mean = np.mean([model.enrol(one) for one in both], axis=0)
    made = [model.sample(reading, identity=person).position for person in (both, mean, mean.tolist())]
    np.testing.assert_allclose(made[1:], [made[0]] * 2, atol=1e-5)
