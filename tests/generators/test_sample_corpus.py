"""Whose recordings a synthesis directory holds, and what made them."""

import shutil
from copy import deepcopy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import gazelab as gl
from gazelab.model import Model

FORMAT_1 = Path(__file__).parents[1] / "core" / "format_1"
START = 1_712_345_678.0


def make_corpus(rate=1000, seconds=0.6):
    recordings = {
        f"{subject}_{task}": gl.simulate_gaze(task, number, seconds, rate=rate, blinks=False, difficulty=number)
        for number, subject in enumerate(["Alice", "Brian", "Carol"], 1)
        for task in ("TEX", "RAN")
    }
    return gl.Corpus.from_recordings(
        gaze.assign_attrs(name=name, subject=name[:5], start=START) for name, gaze in recordings.items()
    )


@pytest.fixture(scope="module")
def corpus():
    return make_corpus()


def test_a_rerun_keeps_finished_files(pretrained, corpus, tmp_path):
    generated = pretrained.sample_corpus(corpus, tmp_path)
    assert list(generated) == list(corpus)
    assert generated.mark == "synthetic, simulated"
    first, second, *_ = sorted(tmp_path.glob("*.h5"))
    timestamp, expected = first.stat().st_mtime_ns, gl.load(second)
    second.unlink()
    pretrained.sample_corpus(corpus, tmp_path)
    assert first.stat().st_mtime_ns == timestamp
    xr.testing.assert_identical(gl.load(second).data, expected.data)


@pytest.mark.parametrize("case", ["250 Hz", "typical", "gaze", "list", "vector"])
def test_one_source_person_stays_one_subject(pretrained, corpus, tmp_path, case):
    donors = [corpus["Alice_TEX"], corpus["Alice_RAN"]]
    identities = {"typical": "typical", "gaze": donors[0], "list": donors, "vector": pretrained.enrol(donors)}
    source = make_corpus(rate=250) if case == "250 Hz" else corpus
    generated = pretrained.sample_corpus(source, tmp_path, identity=identities.get(case))
    for each in (generated, gl.open_gaze(tmp_path)):
        assert each.index["subject"].to_dict() == source.index["subject"].to_dict()


@pytest.mark.parametrize("identity", [None, "typical", "new"])
def test_unknown_subjects_stay_unknown(pretrained, corpus, tmp_path, identity):
    source = gl.Corpus.from_recordings(gl.Gaze.from_arrays(gaze.time, *gaze.position.T) for gaze in corpus.values())
    assert pretrained.enrol(source).shape == (128,)
    for generated in (pretrained.sample_corpus(source, tmp_path, identity=identity), gl.open_gaze(tmp_path)):
        with pytest.raises(gl.InputError, match="subject of 6 of 6 recordings is unknown"):
            generated.split()


def test_new_identities_have_pseudonyms_and_nothing_leads_to_the_source(pretrained, corpus, tmp_path, monkeypatch):
    model, identities = deepcopy(pretrained), []
    model.facts["rated"] = True
    generate = model._generate
    monkeypatch.setattr(model, "_generate", lambda *args: identities.append(args[1].identity) or generate(*args))
    source = gl.Corpus(corpus.index, {name: lambda name=name: corpus[name] for name in corpus}, test_subjects=["Brian"])
    generated = model.sample_corpus(source, tmp_path / "out", identity="new", key_file=tmp_path / "key.csv")

    key = pd.read_csv(tmp_path / "key.csv", index_col="name")
    assert key["source_name"].tolist() == list(corpus)
    assert len(key[["subject", "source_subject"]].drop_duplicates()) == key["subject"].nunique() == 3
    for each in (generated, gl.open_gaze(tmp_path / "out")):
        assert each.index["subject"].to_dict() == key["subject"].to_dict()
    assert list(generated) == sorted(generated)
    assert key.loc[list(generated.split()[1]), "source_subject"].tolist() == ["Brian"] * 2
    assert [identities[0].equal(other) for other in identities] == [True, True, False, False, False, False]

    files = list((tmp_path / "out").iterdir())
    assert len({file.stat().st_mtime_ns for file in files}) == 1
    for file in files:
        content = file.name.encode() + file.read_bytes()
        assert not any(text in content for text in (b"Alice", b"Brian", b"Carol", b"1712345678"))
    for gaze in generated.values():
        assert not {"seed", "source_checksum", "difficulty", "round", "session"} & set(gaze.attrs)


def test_pseudonyms_follow_from_the_samples_and_not_from_names(pretrained, corpus, tmp_path):
    first = pretrained.sample_corpus(corpus, tmp_path / "out", identity="new")
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    name = next(iter(first))
    expected = first[name]
    (tmp_path / "out" / f"{name}.h5").unlink()
    for _ in range(2):
        resumed = pretrained.sample_corpus(corpus, tmp_path / "out", identity="new", key_file=tmp_path / "key.csv")
    xr.testing.assert_identical(resumed[name].data, expected.data)
    same_names = make_corpus(seconds=0.5)
    other = pretrained.sample_corpus(same_names, tmp_path / "other", identity="new")
    assert not set(other.subjects) & set(first.subjects)
    with pytest.raises(gl.InputError, match="differs in source recordings"):
        pretrained.sample_corpus(same_names, tmp_path / "out", identity="new")


def test_key_file_is_never_stored_with_the_output_or_over_another_file(pretrained, corpus, tmp_path):
    (tmp_path / "trials.csv").write_text("name,trial\na,1\n")
    for keywords, message in [
        ({"identity": "new", "key_file": tmp_path / "out/keys/key.csv"}, "inside the output directory"),
        ({"identity": "new", "key_file": tmp_path / "trials.csv"}, "not this run's key"),
        ({"key_file": tmp_path / "key.csv"}, "no effect unless identity='new'"),
        ({"identiy": "new"}, "Did you mean 'identity'"),
        ({"keyfile": "key.csv"}, "Did you mean 'key_file'"),
        ({"refine": -1}, "refine must be"),
    ]:
        with pytest.raises(gl.InputError, match=message):
            pretrained.sample_corpus(corpus, tmp_path / "out", **keywords)
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["trials.csv"]
    assert (tmp_path / "trials.csv").read_text() == "name,trial\na,1\n"


def test_another_run_is_refused_with_the_difference(pretrained, corpus, tmp_path):
    corpus = corpus.select(name="Alice_TEX")
    pretrained.sample_corpus(corpus, tmp_path)
    other_model = deepcopy(pretrained)
    other_model.space.centre += 1
    with pytest.raises(gl.InputError, match="differs in model weights"):
        other_model.sample_corpus(corpus, tmp_path)
    for name, value in {"seed": 1, "task": "RAN", "identity": corpus["Alice_TEX"], "anchor": False}.items():
        with pytest.raises(gl.InputError, match=rf"differs in {name}\)"):
            pretrained.sample_corpus(corpus, tmp_path, **{name: value})
    with pytest.raises(gl.InputError, match="task or ratings changed"):
        pretrained.sample_corpus(gl.Corpus.from_recordings([corpus["Alice_TEX"].assign_attrs(task="FXS")]), tmp_path)


def test_a_concurrent_run_is_refused_before_the_first_has_written_a_recording(pretrained, corpus, tmp_path):
    def load_during_second_run():
        with pytest.raises(gl.InputError, match="differs in seed"):
            pretrained.sample_corpus(corpus, tmp_path, seed=1)
        return corpus["Alice_TEX"]

    pretrained.sample_corpus(gl.Corpus(pd.DataFrame(index=["first"]), {"first": load_during_second_run}), tmp_path)
    assert [path.name for path in tmp_path.glob("*.h5")] == ["first.h5"]


@pytest.mark.parametrize("file_name", ["recipe.json", "study.h5"])
def test_a_directory_with_other_files_is_left_alone(pretrained, corpus, tmp_path, file_name):
    (tmp_path / file_name).write_text("[1]")
    with pytest.raises(gl.InputError, match="did not write"):
        pretrained.sample_corpus(corpus, tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["[1]"]


def test_difficult_names(pretrained, corpus, tmp_path):
    names = ["視" * 40, "視" * 99 + "a", "視" * 99 + "b", ".hidden", "..", "a/b", "NUL", "x" * 300]
    generated = pretrained.sample_corpus(gl.Corpus.from_recordings(dict.fromkeys(names, corpus["Alice_TEX"])), tmp_path)
    assert [gaze.name for gaze in generated.values()] == names
    assert len(gl.open_gaze(tmp_path)) == len(names)


def test_non_finite_output_is_not_stored(pretrained, corpus, tmp_path):
    model = deepcopy(pretrained)
    model.flow.time.bias.data[0] = np.nan
    with pytest.raises(FloatingPointError, match="NaN or infinity"):
        model.sample_corpus(corpus, tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_directory_of_format_1_is_continued(tmp_path):
    directory = shutil.copytree(FORMAT_1 / "synthetic_corpus", tmp_path / "out")
    model = Model.load(FORMAT_1 / "synthesizer.safetensors", "cpu")
    corpus = gl.Corpus.from_recordings(gl.load(FORMAT_1 / f"{name}.h5") for name in ("reading", "saccades"))
    (directory / "saccades.h5").unlink()
    for name, gaze in model.sample_corpus(corpus, directory).items():
        expected = gl.load(FORMAT_1 / "synthetic_corpus" / f"{name}.h5")
        np.testing.assert_allclose(gaze.position, expected.position, atol=1e-3)
    with pytest.raises(gl.InputError, match="another run"):
        model.sample_corpus(corpus, directory, seed=1)
