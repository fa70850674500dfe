from itertools import combinations

import pandas as pd
import pytest

import gazelab as gl


@pytest.fixture
def study():
    """An index like EgoTraj's: 75 people, 21 pairs of waypoints walked both ways, and 31 strangers."""
    pairs = list(combinations("ABCDEFG", 2))
    ends = [pairs[k % 21][:: 1 if k % 2 else -1] for k in range(75)]
    index = pd.DataFrame(ends, [f"{k:03}" for k in range(75)], ["from", "to"])
    index["subject"] = index.index
    return gl.Corpus(index.assign(familiar=["No " if k < 31 else "yes" for k in range(75)]), {})


def test_people_split_80_10_10_by_seed(study):
    split = gl.split_walks(study)
    assert split["people"].value_counts().to_dict() == {"train": 59, "validation": 8, "test": 8}
    assert split.equals(gl.split_walks(study))
    assert not split.equals(gl.split_walks(study, seed=1))


def test_waypoint_pairs_are_held_out_in_both_directions(study):
    parts = gl.split_parts(study, gl.split_walks(study, "waypoints"))
    train, validation, test = ({frozenset(pair) for pair in part.index[["from", "to"]].to_numpy()} for part in parts)
    assert len(test) == 3
    assert not test & (train | validation)


def test_a_tested_persons_other_routes_are_left_unused(study):
    twice = gl.Corpus(study.index.assign(subject=[k // 2 for k in range(75)]), {})
    split = gl.split_walks(twice, "waypoints")
    train, _, test = gl.split_parts(twice, split)
    assert "unused" in split["waypoints"].to_numpy()
    assert not set(train.subjects) & set(test.subjects)


def test_eight_strangers_are_held_out(study):
    assert gl.split_parts(study, gl.split_walks(study, "unfamiliar")).test.index["familiar"].tolist() == ["No "] * 8


def test_person_i_is_in_fold_i_mod_4(study):
    train, validation, test = gl.split_parts(study, gl.split_walks(study, "folds"), fold=1)
    assert (test.subjects, validation, len(train)) == (study.subjects[1::4], None, 56)


@pytest.mark.parametrize("name", ["split.csv", "split.h5", "retyped.csv"])
def test_a_shared_split_gives_the_same_parts(study, tmp_path, name):
    split, path = gl.split_walks(study), tmp_path / name
    (gl.save if name.endswith("h5") else gl.export_table)(split, path)
    if name == "retyped.csv":
        path.write_text(path.read_text().replace(",", "; ").title(), "utf-8-sig", newline="\r\n")
    assert [list(part) for part in gl.split_parts(study, path)] == [list(part) for part in gl.split_parts(study, split)]


@pytest.mark.parametrize("names", [["-5", "=a", "+1", "'b", "@c"], ["1.50", "007", "2e3", "4", "5"]])
def test_session_names_survive_a_text_file(tmp_path, names):
    walks = gl.Corpus(pd.DataFrame({"subject": list("abcde")}, names), {})
    split = gl.split_walks(walks)
    gl.export_table(split, tmp_path / "split.csv")
    expected = [list(part) for part in gl.split_parts(walks, split)]
    assert [list(part) for part in gl.split_parts(walks, tmp_path / "split.csv")] == expected


def test_unknown_subjects_are_asked_for(study):
    unknown = gl.Corpus(study.index.drop(columns="subject"), {})
    for call in (lambda: gl.split_walks(unknown), lambda: gl.split_parts(unknown, gl.split_walks(study))):
        with pytest.raises(gl.InputError, match="subject of 75 of 75 recordings is unknown"):
            call()


def test_another_spelling_is_the_same_person(stroll):
    first, second = stroll(name="a", subject="p1"), stroll(name="b", subject="P01")
    with pytest.raises(gl.InputError, match="both training and validation"):
        gl.ConstantVelocity("tuned").fit(first, second)
    with pytest.raises(gl.InputError, match="fitted on the test people"):
        gl.score_forecasts(gl.ConstantVelocity("tuned").fit(first), second)


def test_a_training_session_with_no_subject_is_recognised_by_its_name(stroll):
    session = stroll(name="hallway")
    model, format_1_model = (gl.ConstantVelocity("tuned").fit(session) for _ in range(2))
    format_1_model.facts["people"] = ["hallway"]
    for fitted, test in ((model, session), (model, session.assign_attrs(subject=3)), (format_1_model, session)):
        with pytest.raises(gl.InputError, match="fitted on the test people"):
            gl.score_forecasts(fitted, test)


def test_regions_calibrated_on_unknown_subjects_say_so(stroll, caplog):
    model = gl.Forecaster(width=4, members=2).fit([stroll(turning=10), stroll(turning=-5)], steps=2, progress=False)
    assert model.facts["calibrated_on"] == "held-out sessions of unknown people"
    assert "subject of 2 recordings is unknown" in caplog.text


def test_mistakes_are_explained(study):
    split, index = gl.split_walks(study), study.index
    bare, one_person = gl.Corpus(index[["subject"]], {}), gl.Corpus(index.assign(subject="a"), {})
    mistakes = {
        "no waypoints": lambda: gl.split_walks(bare, "waypoints"),
        "`familiar`": lambda: gl.split_walks(bare, "unfamiliar"),
        "Recode": lambda: gl.split_walks(gl.Corpus(index.assign(familiar="somewhat"), {}), "unfamiliar"),
        "nobody to train on": lambda: gl.split_walks(one_person),
        "in two parts": lambda: gl.split_parts(one_person, split),
        "not in the corpus": lambda: gl.split_parts(study.select(familiar="yes"), split),
        "names the parts": lambda: gl.split_parts(study, split.replace("test", "tset")),
        "folds=3 has no effect": lambda: gl.split_walks(study, folds=3),
        "test=0.5 has no effect": lambda: gl.split_walks(study, "folds", test=0.5),
        "seed=1 has no effect": lambda: gl.split_walks(study, "folds", seed=1),
        "Choose one": lambda: gl.split_parts(study, gl.split_walks(study, "folds")),
    }
    for message, mistake in mistakes.items():
        with pytest.raises(gl.InputError, match=message):
            mistake()
