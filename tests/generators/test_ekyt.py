import os
import pickle
import zipfile

import numpy as np
import pytest
import torch
from pytorch_metric_learning.losses import MultiSimilarityLoss
from pytorch_metric_learning.miners import MultiSimilarityMiner

import gazelab as gl
from gazelab.synthesis.ekyt import deal_people
from gazelab.synthesis.losses import multi_similarity
from gazelab.synthesis.windows import open_windows


def test_the_network_has_the_published_size():
    assert sum(weight.numel() for weight in gl.EKYT(1).parameters()) == 123_040


@torch.no_grad()
def test_published_weights_give_the_reference_outputs(real_data):
    expected = np.load(real_data / "ekyt/reference_outputs.npz")
    scores = torch.tensor(expected["input"])[None]
    encoder = gl.EKYT.from_published(real_data / "ekyt", "cpu")
    np.testing.assert_allclose(torch.cat([fold(scores) for fold in encoder.folds]), expected["embeddings"], atol=1e-4)
    for path in (*(real_data / "ekyt").glob("*_f0*.ckpt"), real_data / "ekyt/ekyt_f0.npz"):
        (fold,) = gl.EKYT.from_published(path, "cpu").folds
        np.testing.assert_allclose(fold(scores)[0], expected["embeddings"][0], atol=1e-4)


def test_dealt_windows_meet_the_folds_in_turn():
    encoder, speed = gl.EKYT(3), 50 * torch.randn(7, 2, 200, generator=torch.Generator().manual_seed(0))
    known, row = torch.ones(7, 200, dtype=bool), torch.arange(7)
    dealt = encoder.features(speed, known, dealt=True)
    torch.testing.assert_close(dealt[:, 0], encoder.features(speed, known)[row, row % 3])


def test_a_checkpoint_runs_no_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with zipfile.ZipFile(tmp_path / "x_f0.ckpt", "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps({"state_dict": {"a": Trap()}}))
    with pytest.raises(gl.InputError, match=r"x_f0\.ckpt is not an EKYT checkpoint"):
        gl.EKYT.from_published(tmp_path)
    assert not (tmp_path / "ran").exists()


def test_wrong_checkpoints_are_named(tmp_path):
    with pytest.raises(gl.InputError, match="holds no EKYT checkpoint"):
        gl.EKYT.from_published(tmp_path)
    (tmp_path / "x_f1.ckpt").write_bytes(b"PK cut")
    with pytest.raises(gl.InputError, match=r"x_f1\.ckpt.*cut short"):
        gl.EKYT.from_published(tmp_path)


@pytest.mark.parametrize("spread", [0.3, 3.0])
def test_multi_similarity_matches_its_peer(spread):
    generator, people = torch.Generator().manual_seed(0), torch.arange(24) // 4
    embeddings = torch.randn(6, 5, generator=generator)[people] + spread * torch.randn(24, 5, generator=generator)
    expected = MultiSimilarityLoss(2, 50, 0.5)(embeddings, people, MultiSimilarityMiner(0.1)(embeddings, people))
    assert multi_similarity(embeddings, people).item() == pytest.approx(expected.item(), rel=1e-4)


def test_four_folds_train_on_four_people(people, tmp_path):
    with open_windows(people, 5000) as windows:
        assert sorted(deal_people(windows, 4)) == [[subject] for subject in people.subjects]
    encoder = gl.EKYT().fit(people, steps=1, batch_size=4)
    encoder.save(tmp_path / "ekyt.safetensors")
    gaze = next(iter(people.values()))
    assert list(encoder.history.columns[:3]) == ["loss", "similarity", "classes"]
    assert len({fold.deviation.item() for fold in encoder.folds}) == 4  # each from its own training people
    np.testing.assert_array_equal(gl.load(tmp_path / "ekyt.safetensors").embed(gaze), encoder.embed(gaze))
    assert encoder.embed(gaze).shape == (4, 128)
