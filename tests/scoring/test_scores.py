import holoviews as hv
import numpy as np
import pytest
from scipy.spatial.distance import jensenshannon
from sklearn.metrics import roc_curve

import gazelab as gl
from gazelab.synthesis.scoring.cases import Cases, excerpt
from gazelab.synthesis.scoring.identity import Trials, identity_scores
from gazelab.synthesis.scoring.panel import Panel
from gazelab.synthesis.scoring.realism import jensen_shannon
from gazelab.synthesis.scoring.spatial import user_error_percentiles


class Edit:
    """A stand-in generator whose fault is known."""

    def __init__(self, change):
        self.change = change

    def sample(self, gaze, seed):
        data = gaze.data
        return gl.Gaze(data.assign(position=data.position.copy(data=self.change(gaze.position.copy()))))


def spikes(position):
    position[::200] += 20
    return position


def holes(position):
    position[np.arange(len(position)) % 1000 < 500] = np.nan
    return position


@pytest.fixture(scope="module")
def people():
    return gl.simulate_gazebase(people=5, tasks=["RAN", "TEX"], seconds=5)


@pytest.fixture(scope="module")
def scores(people):
    changes = {"copy": lambda p: p, "shifted": lambda p: p + np.array([3, 4]), "doubled": lambda p: 2 * p}
    changes |= {"spiky": spikes, "holed": holes, "frozen": lambda p: 0 * p}
    return gl.score_synthesis({name: Edit(change) for name, change in changes.items()}, people, resamples=30)


def estimate(scores, model, task="TEX"):
    return scores.sel(model=model, task=task, interval="estimate")


def test_controls_always_come_first(scores):
    assert scores.model.values.tolist()[:3] == ["real", "reference", "reference + noise"]
    bare, noisy = estimate(scores, "reference"), estimate(scores, "reference + noise")
    assert bare.rms_s2s_ratio < 0.4 and bare.top_speed_ratio < 0.8 and bare.classifier_accuracy > 95
    assert noisy.rms_s2s_ratio == pytest.approx(1, abs=0.15) and noisy.spectrum_error < 3 < bare.spectrum_error
    assert "cosine" not in scores


def test_a_copy_is_perfect(scores):
    copy = estimate(scores, "copy")
    assert copy.position_error == copy.divergence == copy.spectrum_error == copy.main_sequence_error == copy.faults == 0
    assert copy.rms_s2s_ratio == copy.top_speed_ratio == 1 and copy.classifier_accuracy == 50


def test_known_faults_get_their_known_scores(scores):
    assert estimate(scores, "shifted").position_error == pytest.approx(5)
    assert estimate(scores, "shifted", "RAN").accuracy.sel(percentile="U50|E50") == pytest.approx(5, abs=0.5)
    assert np.isnan(estimate(scores, "shifted").accuracy).all()
    doubled = estimate(scores, "doubled")
    assert doubled.top_speed_ratio == pytest.approx(2) and doubled.rms_s2s_ratio == pytest.approx(2, rel=0.1)
    assert doubled.spectrum_error == pytest.approx(6, abs=0.7)


def test_a_generator_cant_hide_behind_artefacts_gaps_or_stillness(scores):
    spiky, frozen = estimate(scores, "spiky"), estimate(scores, "frozen")
    assert spiky.position_error == pytest.approx(20 * 2**0.5 / 200, rel=0.1) and spiky.top_speed_ratio > 3
    assert spiky.faults > 1 and estimate(scores, "holed").faults > 45
    assert frozen.divergences.sel(measure="saccade amplitude") == 1


def test_scores_make_a_table_and_plots_and_survive_saving(scores, tmp_path):
    gl.save(scores, tmp_path / "scores.h5")
    assert gl.load(tmp_path / "scores.h5").identical(scores)
    assert all(score.attrs["units"] for score in scores.values())
    assert gl.score_table(scores, "spatial", task="TEX").loc["shifted", "position error (deg)"].startswith("5.0")
    few = scores.isel(model=[0, 1])
    for plot in (gl.plot.synthesis_scores(few, "divergence"), gl.plot.realism(few), gl.plot.state(few, task="RAN")):
        assert hv.render(plot)


def untrained_judge(seed):
    judge = gl.EKYT(folds=1, seed=seed)
    judge.facts = {"published": False}
    return judge


class Parrot:
    """Replays whichever recording it is given as the identity."""

    supports, encoder = frozenset({"identity"}), untrained_judge(0)

    def __init__(self, **facts):
        self.facts = facts

    def sample(self, gaze, seed, identity=None):
        return identity or gaze


def test_each_identity_score_gets_the_right_recording():
    scores = gl.score_synthesis({"ours": Parrot()}, gl.simulate_gazebase(3, "TEX", seconds=2), seconds=2, resamples=0)
    real, ours = estimate(scores, "real"), estimate(scores, "ours")
    assert [real.cosine, real.cosine_source, ours.cosine, ours.cosine_donor] == pytest.approx([1] * 4)
    assert ours.cosine_enrolled == real.cosine_enrolled < 1 and np.isnan(ours.cosine_new)
    assert real.nearer_donor == 0 and ours.nearer_donor == ours.rank_1_donor == 100
    assert gl.score_table(scores, task="TEX").loc["ours", "note"] == "judge not independent"


def test_the_table_says_who_was_seen_in_training():
    models = {"fair": Parrot(subjects=[2], simulated=True), "leaky": Parrot(subjects=[1], simulated=True)}
    scores = gl.score_synthesis(models, gl.simulate_gazebase(1, "TEX", sessions=1, seconds=2), judge=untrained_judge(1))
    assert scores.note.values.tolist() == ["", "", "", "", "trained on 1 of these subject ids"]
    assert np.isnan(scores.eer).all()


def test_identity_scores_on_embeddings_with_known_answers():
    people = np.eye(4)[:, None]
    donor, nobody = np.array([3, 0, 1, 2]), np.ones_like(people)
    made = np.array([[people] * 4, [people, (people + people[donor]), people[donor], nobody]]).swapaxes(1, 2)
    scores = identity_scores(Panel(np.arange(4), 0, 0), made, donor)
    ours = {name: score[1].sel(interval="estimate").item() for name, score in scores.items()}
    known = {"cosine": 1, "cosine_enrolled": 0.5**0.5, "cosine_strangers": 0, "cosine_donor": 1, "cosine_source": 0}
    known |= {"nearer_donor": 100, "rank_1_donor": 100, "rank_1": 100, "eer": 0, "cosine_new": 0.5, "rank_1_new": 0}
    assert {name: ours[name] for name in known} == pytest.approx(known)


def test_eer_and_d_prime_match_a_roc_curve():
    similarity = np.random.default_rng(0).normal(size=(40, 40)) + 2 * np.eye(40)
    same = np.eye(40, dtype=bool)
    eer, d_prime = Trials(similarity[same], np.where(same, np.nan, similarity), np.arange(40)).scores(np.ones(40))
    accepted, hits, _ = roc_curve(same.ravel(), similarity.ravel())
    genuine, impostor = similarity[same], similarity[~same]
    assert eer == pytest.approx(100 * np.interp(1, accepted + hits, accepted))
    assert d_prime == pytest.approx((genuine.mean() - impostor.mean()) / np.sqrt((genuine.var() + impostor.var()) / 2))


def test_divergence_and_percentiles_match_their_definitions():
    first, second = np.array([5, 0, 3, 2]), np.array([1, 4, 0, 9])
    assert jensen_shannon(first, second) == pytest.approx(jensenshannon(first, second, 2) ** 2)
    errors = np.random.default_rng(0).random((7, 30))
    result = user_error_percentiles(Panel(np.arange(7), 0, 0), [list(errors)])[0, :, 0]
    assert result.values == pytest.approx([np.percentile(np.percentile(errors, n, axis=1), n) for n in (50, 95)])


def test_cases_pair_the_right_recordings():
    corpus = gl.simulate_gazebase(3, "TEX", rounds=2, seconds=2)
    groups = list(Cases(corpus, 5).by_person("TEX"))
    assert [[case.real.duration for case in own] for own in groups] == [pytest.approx([2, 2, 1])] * 3
    for case in (case for own in groups for case in own):
        real, other = case.real.attrs, case.other.attrs
        assert (other["subject"], other["round"], other["session"]) == (
            real["subject"],
            real["round"],
            3 - real["session"],
        )
        assert case.donor.attrs["subject"] != real["subject"]


def test_a_window_that_is_mostly_lost_is_passed_over():
    gaze = gl.simulate_gaze(seconds=11)
    x, y = np.where(gaze.time < 4, np.nan, gaze.position.T)
    assert excerpt(gl.Gaze.from_arrays(gaze.time, x, y), 5).time[[0, -1]] == pytest.approx([5, 9.999])


def test_bad_recordings_are_listed_and_the_rest_scored():
    good = gl.simulate_gaze(seconds=2, rate=250)
    empty = gl.Gaze.from_arrays(good.time, good.time * np.nan, good.time)
    scores = gl.score_synthesis({}, gl.Corpus.from_recordings({"empty": empty, "good": good}))
    assert list(scores.attrs["problems"]) == ["empty"] and scores.people.max() == 1
    with pytest.raises(gl.InputError, match="usable gaze"):
        gl.score_synthesis({}, gl.Corpus.from_recordings([empty]))


@pytest.mark.parametrize(
    ("models", "options", "message"),
    [
        (Edit(abs), {}, "map names"),
        ({"real": Edit(abs)}, {}, "another name"),
        ({"ours": 3}, {}, "no sample"),
        ({}, {"judge": "folder"}, "from_published"),
        ({}, {"seconds": 0}, "too short"),
    ],
)
def test_bad_arguments_are_explained(people, models, options, message):
    with pytest.raises(gl.InputError, match=message):
        gl.score_synthesis(models, people, **options)
