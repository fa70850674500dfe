"""The shipped weights, and what only Synthesizer does."""

import runpy
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import gazelab as gl
from gazelab.gaze.readers.gazebase import TEST_SUBJECTS
from gazelab.model import seeded
from gazelab.synthesis import curriculum, pretrain, synthesizer
from gazelab.synthesis.traits import IdentitySpace, Traits, identity_errors
from gazelab.synthesis.windows import open_windows


def jitter(gaze):
    """The median step, which is a fixation's."""
    return np.nanmedian(np.hypot(*np.diff(gaze.position, axis=0).T))


def test_the_shipped_weights_are_small_and_never_met_a_test_person(pretrained):
    assert Path(synthesizer.__file__).with_suffix(".safetensors").stat().st_size < 8e6
    assert len(pretrained.facts["subjects"]) > 50
    assert not set(pretrained.facts["subjects"]) & set(TEST_SUBJECTS)
    assert pretrained.encoder.config["light"]  # the published one is dense


def test_real_test_people_are_recognised(pretrained, real_data, tmp_path):
    expand = runpy.run_path(str(real_data.parent / "tools/expand_gazebase.py"))["expand"]
    for subject in sorted(TEST_SUBJECTS)[:8]:
        for source in (real_data / "gazebase/packed").glob(f"S_2{subject:03}_S?_TEX.npz"):
            expand(source, tmp_path / f"{source.stem}.csv")
    judge = gl.EKYT.from_published(real_data / "ekyt")
    scores = gl.score_synthesis({"ours": pretrained}, gl.open_gazebase(tmp_path), judge=judge, resamples=10)
    ours = scores.sel(model="ours", task="TEX", interval="estimate")
    assert ours.cosine > 0.7
    assert ours.cosine_donor > ours.cosine_source + 0.3
    assert ours.position_error < 0.2
    assert ours.rms_s2s_ratio == pytest.approx(1, abs=0.15)


def test_its_encoder_can_judge_and_serve_other_models(pretrained, people):
    scores = gl.score_synthesis({"ours": pretrained}, people.select(task="TEX"), judge=pretrained.encoder, resamples=0)
    assert "judge not independent" in scores.note.sel(model="ours").item()
    assert gl.EyeMakeYou("small", encoder=pretrained.encoder).encoder.fingerprint == pretrained.encoder.fingerprint


def test_chunks_leave_no_seam(pretrained, monkeypatch):
    gaze = gl.simulate_gaze(seconds=6)
    whole = pretrained.sample(gaze)
    monkeypatch.setattr(synthesizer, "CHUNK", 1000)
    np.testing.assert_allclose(pretrained.sample(gaze).position, whole.position, atol=1e-3)


def test_noise_follows_the_identity_not_the_path(pretrained):
    quiet, noisy = (gl.simulate_gaze(seconds=5, noise=level, seed=1) for level in (0.6, 1.5))
    assert jitter(pretrained.sample(quiet, identity=noisy)) > 1.5 * jitter(pretrained.sample(noisy, identity=quiet))


def test_refining_brings_the_output_nearer_the_identity_asked_for(pretrained):
    gaze, wanted = gl.simulate_gaze(seconds=5), pretrained.enrol(gl.simulate_gaze(seconds=5, subject=2))
    plain, refined = (
        np.linalg.norm(pretrained.enrol(pretrained.sample(gaze, identity=wanted, refine=rounds)) - wanted)
        for rounds in (0, 3)
    )
    assert refined < 0.95 * plain
    with pytest.raises(gl.InputError, match="a second or more"):
        pretrained.sample(gaze.between(0, 0.5), refine=1)
    with pytest.raises(gl.InputError, match="refine"):
        pretrained.sample(gaze, refine=-1)


def test_blinks_are_bridged_unless_eyelids_are_asked_for(pretrained, blink):
    assert np.nanmax(np.abs(pretrained.sample(blink).position - [2, 1])) < 2
    np.testing.assert_allclose(pretrained.sample(blink, eyelids=True).position[980:1150], blink.position[980:1150])


def upsampled(model, every):
    """A recording, the model's rebuilding of it from one sample in `every`, and straight lines through those."""
    gaze = gl.simulate_gaze(seconds=6, blinks=False)
    slow = gl.Gaze(gaze.data.isel(time=slice(None, None, every)))
    fine = model.upsample(slow)
    return gaze, fine, np.column_stack([np.interp(fine.time, slow.time, axis) for axis in slow.position.T])


TOO_FAST = pytest.mark.xfail(
    strict=True, reason="from 30 Hz, the shipped weights make this person's steps 15% too large"
)


@pytest.mark.parametrize("every", [4, 17, pytest.param(33, marks=TOO_FAST)])
def test_upsampling_keeps_the_size_of_the_fastest_steps(pretrained, every):
    gaze, fine, straight = upsampled(pretrained, every)
    true, made, plain = (
        np.quantile(np.hypot(*np.diff(path, axis=0).T), 0.98) for path in (gaze.position, fine.position, straight)
    )
    assert abs(made - true) < max(abs(plain - true), 0.1 * true)


@pytest.mark.parametrize("every", [4, 17, 33])
def test_upsampling_restores_the_peak_speed_that_straight_lines_lose(pretrained, every):
    gaze, fine, straight = upsampled(pretrained, every)
    assert fine.rate == pytest.approx(1000)
    np.testing.assert_allclose(fine.position[::every], gaze.position[::every], atol=1e-3)
    onsets = gaze.events().query("label == 'saccade' and amplitude > 1 and 0.1 < onset < 5.8").onset
    during = np.searchsorted(fine.time, onsets)[:, None] + np.arange(-10, 60)
    true, made, plain = (
        np.hypot(*(path[4:] - path[:-4]).T)[during].max(axis=1) for path in (gaze.position, fine.position, straight)
    )
    assert np.median(made / true) == pytest.approx(1, abs=0.15)
    assert every == 4 or np.median(plain / true) < 0.8  # at 250 Hz, straight lines lose little


def test_a_script_becomes_its_fixations(pretrained):
    table = pd.DataFrame({"x": [0, 6, -3], "y": [0, 2, -4], "duration": [0.5, 0.4, 0.6]})
    made = pretrained.sample(gl.scripted_gaze(table), identity="new")
    assert made.duration == pytest.approx(1.5)
    np.testing.assert_allclose(made.position[[300, 750, 1300]], table[["x", "y"]], atol=0.3)
    saccades = made.events().query("label == 'saccade' and amplitude > 1")
    np.testing.assert_allclose(saccades.onset, [0.5, 0.9], atol=0.05)
    with pytest.raises(gl.InputError, match="lack duration"):
        gl.scripted_gaze(table[["x", "y"]])
    with pytest.raises(gl.InputError, match="latency=200"):
        gl.scripted_gaze(table, latency=200)


def test_new_identities_differ_by_seed(pretrained):
    gaze = gl.simulate_gaze(seconds=2)
    levels = [jitter(pretrained.sample(gaze, identity="new", seed=seed)) for seed in range(8)]
    same = [jitter(pretrained.sample(gaze, identity="typical", seed=seed)) for seed in range(8)]
    assert np.std(levels) > 2 * np.std(same)


def test_another_encoder_takes_over_without_training(pretrained, people, tmp_path, monkeypatch):
    monkeypatch.setattr(curriculum, "SURVEYED", 12)
    encoder = gl.EKYT(1, light=True).fit(people, steps=2, batch_size=4)
    pretrained.with_encoder(encoder, people).save(tmp_path / "model.safetensors")
    model = gl.load(tmp_path / "model.safetensors")
    assert model.encoder.fingerprint == encoder.fingerprint
    quiet, noisy = (gl.simulate_gaze(seconds=5, noise=level, seed=1) for level in (0.6, 1.5))
    assert jitter(model.sample(quiet, identity=noisy)) > 1.5 * jitter(model.sample(noisy, identity=quiet))


@torch.no_grad()
def test_an_identity_vector_holds_the_whole_embedding():
    """Here the traits' 128 strongest directions say nothing of the embedding."""
    encoder, space = gl.EKYT(1), IdentitySpace(1)
    with seeded(0):
        directions = torch.linalg.qr(torch.randn(258, 258)).Q
        features = torch.randn(4000, 258) * torch.where(torch.arange(258) < 200, 1, 0.2) @ directions
        vectors = torch.cat([features, torch.randn(4000, 68)], 1)
        encoder.folds[0].head.weight.copy_(torch.randn(128, 58) @ directions[200:])
    space.fit(vectors, encoder)
    identities, embeddings = space(vectors), encoder.project(features[:, None])[:, 0]
    missed = embeddings - identities @ torch.linalg.lstsq(identities, embeddings).solution
    assert missed.var() < 0.01 * embeddings.var()
    torch.testing.assert_close(identities.T.cov(), torch.eye(128), atol=0.05, rtol=0)


@pytest.mark.parametrize("light", [True, False])
def test_the_identity_losses_vanish_only_for_the_identity_asked_for(light):
    model = gl.Synthesizer("small", encoder={"folds": 3, "light": light})
    errors = partial(identity_errors, model.ekyt, model.space)
    with seeded(0):
        steps, clean = torch.randn(8, 2, 300) * torch.logspace(-2, 0, 8)[:, None, None], torch.ones(8, 300, dtype=bool)
        model.space.axes.normal_()
    wanted = Traits.measure(model.ekyt, steps, clean)
    assert max(errors(steps, clean, wanted).values()) < 1e-5
    assert min(errors(steps.flip(0), clean, wanted).values()) > 0.01


def test_own_enrolment_takes_each_identity_from_its_window(people, tmp_path):
    unrated = gl.Corpus.from_recordings(
        gl.Gaze.from_arrays(gaze.time, *gaze.position.T, name=name, subject=gaze.attrs["subject"])
        for name, gaze in people.items()
    )
    gl.Synthesizer("small", enrolment="own").save(tmp_path / "own.safetensors")
    with open_windows(unrated, 1000) as windows:
        own, mixed = (
            curriculum.Curriculum(model, windows, windows.of([]), model.defaults).draw(
                windows, np.random.default_rng(0)
            )
            for model in (gl.load(tmp_path / "own.safetensors"), gl.Synthesizer("small"))
        )
    np.testing.assert_array_equal(own["enrolment"], np.eye(16))
    assert 0 < mixed["enrolment"].trace() < 16
    with pytest.raises(gl.InputError, match="'mixed'"):
        gl.Synthesizer(enrolment="self")


def test_the_recipe_of_the_shipped_weights_runs(people, tmp_path, monkeypatch):
    monkeypatch.setattr(curriculum, "SURVEYED", 4)
    model = pretrain.pretrain(people, tmp_path, scale=0.001)
    assert model.history.stage.unique().tolist() == list(pretrain.STEPS)
    assert np.isfinite(model.sample(gl.simulate_gaze(seconds=1, blinks=False)).position).all()
