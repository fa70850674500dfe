import runpy
from itertools import product

import numpy as np

import gazelab as gl
from gazelab.cli import main
from gazelab.gaze.readers.gazebase import TEST_SUBJECTS


def test_a_planted_state_effect_is_learned_from_the_ratings_alone():
    train = gl.simulate_gazebase(people=8, tasks=["TEX"], sessions=6, seconds=4)
    model = gl.Synthesizer("small").fit(train, steps=240, batch_size=8, validation=0)
    # Every output has the same person and path, so only the state input can carry the effect.
    path = gl.simulate_gaze(subject=99, seconds=3)
    states = np.random.default_rng(0).integers(1, 8, (30, 3)).tolist()
    made = gl.Corpus.from_recordings(
        model.sample(path, identity="typical", state=state, seed=number).assign_attrs(name=str(number), subject=number)
        for number, state in enumerate(states)
    )
    noise = gl.state_correlations(made, workers=1).sel(round="pooled", feature="fixation_path_speed_r").squeeze()
    assert noise.rho.sel(rating="eye_tiredness") > 0.7
    assert noise.q.sel(rating="eye_tiredness") < 0.01


def test_eyemakeyou_learns_planted_task_and_state_effects():
    """The task "noisy" has twice the tracker noise of "quiet", and eye tiredness 7 has five times that of 1."""
    recordings = [
        gl.simulate_gaze("TEX", subject, 3, session=session, noise=noise, eye_tiredness=tiredness).assign_attrs(
            task=task
        )
        for subject in range(4)
        for session, ((task, noise), tiredness) in enumerate(product([("quiet", 0.5), ("noisy", 1.0)], [1, 4, 7]))
    ]
    model = gl.EyeMakeYou("small").fit(gl.Corpus.from_recordings(recordings), steps=200, batch_size=4, validation=0)
    source = gl.simulate_gaze(subject=99, seconds=2, noise=0.7, blinks=False)

    def measure_noise(**conditions):
        """The identity and the path are the same in every call, so only `conditions` can change the result."""
        return np.median(np.abs(np.diff(model.sample(source, **conditions).position, axis=0)))

    assert measure_noise(task="noisy") > 1.15 * measure_noise(task="quiet")
    rested, middle, tired = (measure_noise(task="noisy", state={"eye_tiredness": level}) for level in (1, 4, 7))
    assert rested < middle < tired
    assert tired > 1.3 * rested


def test_the_gaze_notebooks_run_on_real_people(real_data, tmp_path):
    expand = runpy.run_path(str(real_data.parent / "tools/expand_gazebase.py"))["expand"]
    sources = sorted((real_data / "gazebase/packed").glob("S_2*_TEX.npz"))
    data, out = tmp_path / "data", tmp_path / "out"
    data.mkdir()
    for is_test in (False, True):
        for source in [path for path in sources if (int(path.name[3:6]) in TEST_SUBJECTS) == is_test][:8]:
            expand(source, data / f"{source.stem}.csv")
    (data / "S_2999_S1_TEX.csv").write_text("n,x,y,val\n0,1.0,2")

    assert main(["run", "gaze", "--out", str(out), "-p", "data", str(data), "-p", "steps", "10"]) == 0

    assert {path.stem for path in out.glob("*.html")} == {"index", "preprocess", "train", "sample", "evaluate"}
    facts = gl.load(out / "model.safetensors").facts
    assert len(facts["subjects"]) == 3
    assert not set(facts["subjects"]) & set(TEST_SUBJECTS)
    made = [gl.load(path) for path in out.glob("synthetic/*/*.h5")]
    assert len(made) == 4
    assert all(gaze.mark == "synthetic" and gaze.attrs["subject"] in TEST_SUBJECTS for gaze in made)
