import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score

import gazelab as gl
from gazelab.scene.schema import FIELDS

FIRST = {name: field.labels[0] for name, field in FIELDS.items()}


def annotations(**sizes):
    rows = [
        {"session": name, "pose_idx": 30 * n, "time": float(n)} for name, size in sizes.items() for n in range(size)
    ]
    return pd.DataFrame(rows).assign(**FIRST).astype(dict.fromkeys(FIELDS, "string"))


def test_the_sample_is_even_seeded_and_blind_to_row_order():
    table = annotations(a=500, b=60, c=4)
    sample = gl.review_sample(table, 40)
    assert sample.session.value_counts().to_dict() == {"a": 18, "b": 18, "c": 4}
    assert sample.equals(gl.review_sample(table[::-1], 40)) and not sample.equals(gl.review_sample(table, 40, seed=1))
    assert len(gl.review_sample(table, 9999)) == 564
    table.loc[:2, "context"] = pd.NA
    assert gl.review_sample(table, 6, by="context").context.isna().sum() == 3


def test_verdicts_survive_a_restart_and_stay_apart(tmp_path):
    sample = annotations(a=3)
    before = sample.copy()
    ann = gl.Review(sample, tmp_path, "Ann Lee")
    ann.record(0, context="park")
    ann.accept(0)
    ann.accept(2, "intent")
    again = gl.Review(sample, tmp_path, " ann  lee")
    assert again.verdict(0) == FIRST | {"context": "park"} and again.verdict(2) == {"intent": "go straight"}
    assert (again.done, again.next_open(), again.next_open(after=2)) == (1, 1, 1)
    assert gl.Review(sample[::-1], tmp_path, "Ann Lee").verdict(2)["context"] == "park"
    other = gl.Review(sample, tmp_path, "../Ann/Lee")
    assert other.done == 0
    for number in range(3):
        other.accept(number)
    assert other.next_open() is None and len(list(tmp_path.iterdir())) == 2
    again.clear(0)
    assert gl.Review(sample, tmp_path, "Ann Lee").verdict(0) == {} and sample.equals(before)


def test_accept_keeps_a_correction_whichever_object_made_it(tmp_path, caplog):
    sample = annotations(a=1)
    first = gl.Review(sample, tmp_path, "Ann")
    second = gl.Review(sample, tmp_path, "Ann")
    first.record(0, context="park")
    second.accept(0)
    first.accept(0, "context")
    assert "keeps the correction context='park'" in caplog.text
    for review in (first, second, gl.Review(sample, tmp_path, "Ann")):
        assert review.verdict(0) == FIRST | {"context": "park"}


def test_undo_reverts_each_change_on_disk_but_no_newer_verdict(tmp_path):
    sample = annotations(a=2)
    review = gl.Review(sample, tmp_path, "Ann")
    other = gl.Review(sample, tmp_path, "Ann")
    review.record(1, context="park")
    review.accept(1)
    review.clear(1)
    review.clear(1)
    assert review.undo() == 1 and other.verdict(1) == FIRST | {"context": "park"}
    other.record(1, intent="stop")
    review.undo()
    assert other.verdict(1) == {"context": "park", "intent": "stop"}
    review.undo()
    assert other.verdict(1) == {"intent": "stop"} and not review.can_undo


def test_simulating_again_replaces_only_generated_verdicts(tmp_path):
    sample = annotations(a=20)
    gl.simulate_reviews(sample, tmp_path / "simulated")
    review = gl.Review(sample, tmp_path / "simulated", "Simulated A", simulated=True)
    review.record(0, context="stairs")
    review.clear(1)
    before = [review.verdict(index) for index in range(2, 20)]
    gl.simulate_reviews(sample, tmp_path / "simulated", seed=1)
    assert review.verdict(0)["context"] == "stairs" and review.verdict(1) == {}
    assert [review.verdict(index) for index in range(2, 20)] != before
    gl.Review(sample, tmp_path / "real", "Ann").accept(0)
    with pytest.raises(gl.InputError, match="a person's review"):
        gl.simulate_reviews(sample, tmp_path / "real")
    assert len(list((tmp_path / "real").iterdir())) == 1


@pytest.mark.parametrize("difference", [{"timestamp": 99.0}, {"sample_checksum": "b"}, {"video_frame": 7}])
def test_verdicts_are_refused_for_another_frame_with_the_same_name_and_time(tmp_path, difference):
    sample = annotations(a=1).assign(timestamp=10.0, sample_checksum="a", video_frame=0)
    gl.Review(sample, tmp_path, "Ann").accept(0)
    assert gl.agreement(sample.assign(model="other"), tmp_path).settled.min() == 1
    for call in (gl.agreement, gl.failure_modes, lambda *arguments: gl.Review(*arguments, "Ann")):
        with pytest.raises(gl.InputError, match=f"its {next(iter(difference))} is"):
            call(sample.assign(**difference), tmp_path)


def test_bad_verdicts_are_refused_whole(tmp_path):
    sample = annotations(a=2)
    sample.loc[1, list(FIELDS)] = pd.NA
    review = gl.Review(sample, tmp_path, "Ann")
    for call, message in (
        (lambda: review.record(0, context="park", intent="fly"), "go straight"),
        (lambda: review.record(0, colour="red"), "context"),
        (lambda: review.record(2, context="park"), "0 to 1"),
        (lambda: review.accept(1), "no answer"),
        (lambda: gl.Review(sample, tmp_path, " "), "no name"),
        (lambda: gl.Review(sample, tmp_path, None), "no name"),
        (lambda: review.record(0), "at least one"),
        (lambda: review.record(0, contxt="park"), "Did you mean 'context'"),
        (lambda: review.undo(), "no change"),
        (lambda: gl.simulate_reviews(sample, tmp_path, slips=10), "from 0 to 1"),
        (lambda: gl.agreement(sample, __file__), "is a file"),
        (lambda: gl.review_sample(sample.drop(columns="intent")), "intent"),
    ):
        with pytest.raises(gl.InputError, match=message):
            call()
    assert not list(tmp_path.iterdir())


def test_kappa_accuracy_and_failures_worked_by_hand(tmp_path):
    """Of 50 frames both see pedestrians in 20 and nobody in 15, and they split 5 and 10: kappa is 0.4."""
    sample = annotations(a=50)
    sample.loc[:11, "agents"] = "pedestrians"
    sample.loc[49, list(FIELDS)] = pd.NA
    for name, seen in (("A", np.arange(25)), ("B", np.r_[0:20, 25:35])):
        review = gl.Review(sample, tmp_path, name)
        for number in range(50):
            review.record(number, **FIRST | {"agents": "pedestrians" if number in seen else "none"})
    table = gl.agreement(sample, tmp_path)
    assert table.loc["Dynamic agents"].tolist() == pytest.approx([0.4, 0.7, 50, (12 + 14) / 35, 35])
    assert np.isnan(table.kappa["Gaze target"]) and table.accuracy["Gaze target"] == 0.98
    failures = gl.failure_modes(sample, tmp_path)
    assert failures.frames[failures.frames > 0].to_dict() == {"missed pedestrians": 8, "no answer": 1}
    assert failures.share["missed pedestrians"] == 8 / 35 and "simulated" not in table.attrs


def test_simulated_reviews_are_marked_match_scikit_learn_and_never_mix(tmp_path):
    sample = annotations(a=40)
    gl.simulate_reviews(sample, tmp_path)
    table = gl.agreement(sample, tmp_path)
    labels = [[gl.Review(sample, tmp_path, f"Simulated {one}").verdict(n)["intent"] for n in range(40)] for one in "AB"]
    assert table.kappa["Short-term intent"] == pytest.approx(cohen_kappa_score(*labels))
    gl.save(table, tmp_path / "table.h5")
    assert gl.load(tmp_path / "table.h5").attrs["simulated"] and "simulated" in table.to_html()
    gl.Review(sample, tmp_path, "Ann").accept(0)
    with pytest.raises(gl.InputError, match="mixes simulated"):
        gl.agreement(sample, tmp_path)


def test_the_tables_exist_from_the_first_verdict_on(tmp_path):
    sample = annotations(a=3)
    assert gl.agreement(sample, tmp_path / "new").settled.sum() == gl.failure_modes(sample, tmp_path).frames.sum() == 0
    gl.Review(sample, tmp_path, "Ann").record(1, signals="red light")
    table = gl.agreement(sample, tmp_path)
    assert table.kappa.isna().all() and table.accuracy.dropna().to_dict() == {"Traffic signals": 0}
    assert gl.failure_modes(sample, tmp_path).frames["misread traffic signal"] == 1
