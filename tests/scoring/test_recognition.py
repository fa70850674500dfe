import json
import runpy

import numpy as np
import pytest

import gazelab as gl
from gazelab.synthesis.scoring.identity import identity_scores
from gazelab.synthesis.scoring.panel import Panel


def test_the_published_ekyt_recognises_the_real_test_people(real_data):
    """The EKYT protocol: the first 5 s of reading in both sessions of round 2."""
    packing = runpy.run_path(real_data.parent / "tools/expand_gazebase.py")
    judge = gl.EKYT.from_published(real_data / "ekyt")

    def embed(person, session):
        packed = np.load(real_data / f"gazebase/packed/S_2{person:03}_S{session}_TEX.npz")
        millimetres = packed["dq"][:, :5000].cumsum(axis=1, dtype="i2") * packing["MM_PER_STEP"]
        degrees = np.where(packed["valid"][:5000], np.degrees(np.arctan(millimetres / packing["DISTANCE_MM"])), np.nan)
        return judge.embed(gl.Gaze.from_arrays(np.arange(5000) / 1000, *degrees))

    people = json.loads((real_data / "gazebase/subjects_by_round.json").read_text())["round_6"]
    made = np.array([[[embed(person, 1), embed(person, 2)] * 2 for person in people]])
    scores = identity_scores(Panel(np.arange(59), 0, 0), made, np.full(59, -1))
    found = {name: scores[name][0, 0].item() for name in ("eer", "cosine_enrolled", "cosine_strangers")}
    assert 100 / 59 < found["eer"] < 2.5  # between one and two of the 59 people rejected
    assert [found["cosine_enrolled"], found["cosine_strangers"]] == pytest.approx([0.76, 0.13], abs=0.01)
