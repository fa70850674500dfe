"""Annotation from frames to files, with a model served on loopback."""

import base64
import io
import json
import logging
import shutil
import threading
from itertools import pairwise
from pathlib import Path
from time import monotonic, sleep

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import gazelab as gl
from gazelab.scene import frames, prompts
from gazelab.scene.schema import read_answer
from gazelab.session.dot import find_dot

KEY = "secret-0123456789"


def shown(request):
    instructions, image, text = request["messages"][0]["content"]
    picture = Image.open(io.BytesIO(base64.b64decode(image["image_url"]["url"].split(",")[1])))
    return instructions["text"], np.array(picture), text["text"]


def test_a_frame_a_second_goes_out_with_its_motion_and_the_schema(walk, server, answer, tmp_path):
    table = gl.annotate(walk, model=server.model(concurrency=1))
    assert table.pose_idx.tolist() == [0, 10, 20, 30]
    assert table.second.tolist() == [0, 1, 2, 3]
    assert set(table.status) == {"ok"} and set(table.model) == {"vlm"} and table.constrained.all()
    assert set(table.annotation) == {answer["narration"]} and set(table.context) == {"sidewalk"}
    assert [dot["u"] for dot in table.gaze_dot] == pytest.approx([100, 110, 120, 130], abs=1)
    instructions, picture, text = shown(server.requests[2])
    assert instructions == prompts.PROMPTS["steps"] and text == "Ego walks straight at 1.2 m/s."
    assert np.abs(picture.astype(int) - walk.frame(20)).mean() < 8
    schema = server.requests[0]["response_format"]["json_schema"]["schema"]
    assert "crosswalk" in schema["properties"]["context"]["enum"] and schema["additionalProperties"] is False
    gl.save(table, tmp_path / "table.h5")
    pd.testing.assert_frame_equal(gl.load(tmp_path / "table.h5"), table)
    assert walk.with_annotations(table).annotations.annotation.tolist() == table.annotation.tolist()


def test_a_marker_is_drawn_where_the_video_has_none(make_walk, server):
    bare = make_walk(seconds=2, dot=False)
    pixels = np.where(bare.time[:, None] < 1, [60.0, 200.0], np.nan)
    bare = bare.assign(gaze_pixel=(("time", "pixel"), pixels))
    table = gl.annotate(bare, model=server.model(concurrency=1))
    assert table.gaze_dot.tolist() == [{"u": 60, "v": 200}, None]
    assert find_dot(frames.marked_frame(bare, 0))[:2] == pytest.approx((60, 200), abs=1)
    assert shown(server.requests[0])[1][200, 60, 0] > 230
    assert "No red dot" in shown(server.requests[1])[2]


def test_motion_is_measured_from_the_past_and_not_across_a_jump():
    time = np.arange(90) / 30
    angle = np.radians(30) * time  # a circle to the right, at 1 m/s
    circle = np.column_stack([1 - np.cos(angle), 0 * time, np.sin(angle)]) / np.radians(30)

    def said(position, row=75):
        return frames.motions(gl.Session.from_arrays(time, position), [row])[0]

    assert said(circle) == "Ego walks at 1.0 m/s and turns right at 30 degrees a second."
    assert "turns left" in said(circle * [-1, 1, 1])
    assert said(np.where(time[:, None] > 2.5, 0, circle)) == said(circle)
    assert said(0 * circle) == "Ego stands still."
    assert said(np.outer(time**2 / 4, [1, 0, 0])) == "Ego walks straight at 1.0 m/s, speeding up."
    assert said(circle + 5 * (time[:, None] > 2.4)) == said(circle, 0) == frames.UNKNOWN_MOTION


def test_replies_are_checked_against_the_schema(answer):
    assert read_answer(f"Here:\n```json\n{json.dumps(answer | {'intent': 'Go_Straight '})}\n```") == (answer, "")
    for wrong in ({"intent": "fly"}, {"narration": " "}, {"decision": None}, {"extra": 1}):
        found, problem = read_answer(json.dumps(answer | wrong))
        assert not found and next(iter(wrong)) in problem
    assert all(read_answer(text)[1] for text in ("", "}{", "{not json}", json.dumps(answer)[:-9]))


def test_two_retries_and_then_a_recorded_failure(walk, server, answer):
    def respond(body):
        _, picture, text = shown(body)
        second = round(np.argwhere((picture[80, :, 0] > 230) & (picture[80, :, 1] < 40)).mean() / 10) - 10
        return json.dumps(answer) if second == 0 or f"Attempt {second + 1}" in text else "A street."

    server.respond = respond
    table = gl.annotate(walk, model=server.model(), constrained=False)
    assert table.attempts.tolist() == [1, 2, 3, 3] and table.status.tolist() == ["ok"] * 3 + ["failed"]
    assert table.loc[3, ["annotation", "decision", "context", "intent_note"]].isna().all()
    assert table.reply[3] == "A street." and "JSON" in table.problem[3]
    assert not any("response_format" in request for request in server.requests)
    assert gl.compliance(table).loc["vlm", "steps", False].tolist() == [4, 0.25, 0.75, 0]


def test_copied_examples_are_reported(walk, server, answer, caplog):
    answer |= {"context_note": "The kerb of a wide junction.", "agents_note": "A bus passes from the left"}
    assert gl.compliance(gl.annotate(walk, model=server.model())).copied.item() == 1
    assert "repeat an example" in caplog.text


def test_a_rerun_continues_after_an_outage_and_a_torn_write(make_walk, server, answer, tmp_path):
    long = make_walk(seconds=8)
    server.respond = lambda body: json.dumps(answer) if len(server.requests) <= 4 else (503, "down")
    with pytest.raises(gl.ModelUnavailable, match="status 503"):
        gl.annotate(long, model=server.model(concurrency=1, tries=2))
    [journal] = (tmp_path / "cache").rglob("*.jsonl")
    journal.write_bytes(journal.read_bytes() + b'\n{"version": 1, "entr')
    server.requests.clear()
    first = gl.annotate(long, model=server.model())
    assert len(server.requests) == 4 and set(first.status) == {"ok"}
    moved = long.assign_attrs(videos=[shutil.copy(long.attrs["videos"][0], tmp_path / "moved.mp4").as_posix()])
    pd.testing.assert_frame_equal(gl.annotate(moved, model=server.model()), first)
    assert len(server.requests) == 4


def test_each_answer_is_on_disk_while_an_earlier_request_is_pending(walk, server, answer, tmp_path):
    def count_stored_answers():
        return sum(path.read_text().count('"ok"') for path in (tmp_path / "cache").rglob("*.jsonl"))

    def respond(body):
        if "unknown" not in shown(body)[2]:
            return json.dumps(answer)
        deadline = monotonic() + 20
        while count_stored_answers() < 3 and monotonic() < deadline:
            sleep(0.01)
        return 401, "The key has expired."

    server.respond = respond
    with pytest.raises(gl.ModelUnavailable):
        gl.annotate(walk, model=server.model())
    assert count_stored_answers() == 3


@pytest.mark.parametrize("reply", ["", '{"context_note": "Stopped at max_tok'])
def test_a_rerun_requests_only_the_failed_frames(walk, server, answer, reply):
    server.respond = lambda body: reply if "unknown" in shown(body)[2] else json.dumps(answer)
    assert gl.annotate(walk, model=server.model()).status.tolist() == ["failed", "ok", "ok", "ok"]
    server.requests.clear()
    server.respond = lambda body: json.dumps(answer)
    assert set(gl.annotate(walk, model=server.model()).status) == {"ok"} and len(server.requests) == 1


def test_an_unwritable_cache_fails_before_the_first_request(walk, server, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(OSError, match=r"Cannot write the file.*jsonl"):
        gl.annotate(walk, model=server.model(), cache=tmp_path / "file" / "cache")
    assert not server.requests


def test_a_larger_frame_count_keeps_the_answers_and_verdicts_of_a_smaller_one(walk, server, tmp_path):
    def open_review(**options):
        return gl.Review(gl.review_sample(gl.annotate(walk, model=server.model(), **options)), tmp_path, "Ann")

    review = open_review(every=walk.duration / 8)
    for index in range(8):
        review.accept(index)
    assert open_review(frame_count=8).done == 8
    review = open_review(frame_count=10)
    assert (review.done, len(review), len(server.requests)) == (8, 10, 10)
    for session in (walk.between(1, 3), walk.assign(has_video=walk.data.has_video & (walk.data.time > 1.95))):
        selections = [set(frames.select_nested_rows(session, count)) for count in range(1, 22)]
        assert [len(rows) for rows in selections] == [*range(1, 21), 20]
        assert all(smaller <= larger for smaller, larger in pairwise(selections))


def test_sampling_arguments_are_rejected_for_image_files(walk, server, tmp_path):
    Image.fromarray(walk.frame(0)).save(tmp_path / "frame.png")
    for name in ("every", "frame_count"):
        with pytest.raises(gl.InputError, match=f"{name}= has no effect"):
            gl.annotate(tmp_path / "frame.png", model=server.model(), **{name: 2})


def test_compliance_separates_two_versions_of_a_model(walk, server):
    first = gl.annotate(walk, model=server.model())
    server.models = [{"id": "vlm", "root": "weights-2"}]
    assert gl.compliance(first, gl.annotate(walk, model=server.model())).frames.tolist() == [4, 4]


def test_an_export_replaces_no_file_without_overwrite(tmp_path):
    table = pd.DataFrame({"session": ["a", "b"], "pose_idx": 0, "annotation": "new"})
    for path in (tmp_path / "all.json", tmp_path / "sidecars"):
        gl.export_annotations(table[1:].assign(annotation="old"), path)
        with pytest.raises(FileExistsError, match="overwrite=True"):
            gl.export_annotations(table, path)
        assert gl.read_annotations(path).annotation.tolist() == ["old"]
        gl.export_annotations(table, path, overwrite=True)
        assert gl.read_annotations(path).annotation.tolist() == ["new", "new"]
    with pytest.raises(gl.InputError, match="only in case"):
        gl.export_annotations(table.assign(session=["a", "A"]), tmp_path / "other")


def test_nothing_that_changed_reuses_an_answer(walk, make_walk, server, monkeypatch):
    def asked(session=walk, **options):
        server.requests.clear()
        gl.annotate(session, model=server.model(), **options)
        return len(server.requests)

    assert [asked(), asked(), asked(every=0.5), asked(prompt="plain"), asked(constrained=False)] == [4, 0, 4, 4, 4]
    assert asked(make_walk(seed=1)) == 4
    assert asked(walk.assign(position=walk.data.position * 0.5)) == 3  # the first frame's motion is unknown in both
    monkeypatch.setitem(prompts.PROMPTS, "steps", "Other words.")
    assert asked() == 4
    server.models = [{"id": "vlm", "root": "weights-2"}]
    assert asked() == 4


def test_requests_overlap_up_to_the_limit(walk, server, answer):
    together, active, most = threading.Barrier(4, timeout=20), [], []

    def respond(body):
        active.append(1)
        most.append(len(active))
        together.wait()
        active.pop()
        return json.dumps(answer)

    server.respond = respond
    assert set(gl.annotate(walk, 0.5, model=server.model(concurrency=4)).status) == {"ok"}
    assert max(most) == 4


def test_waits_double_and_obey_the_server(walk, server, answer, monkeypatch):
    waits, wait = [], threading.Event.wait
    monkeypatch.setattr(threading.Event, "wait", lambda self, s=None: waits.append(s) if s else wait(self))
    replies = iter([(503, ""), (500, ""), (429, "", [("Retry-After", "30")]), json.dumps(answer)])
    server.respond = lambda body: next(replies)
    table = gl.annotate(walk, 10, model=server.model(wait=1))
    assert table.attempts.item() == 1 and table.status.item() == "ok"
    assert 1 <= waits[0] <= 1.25 and 2 <= waits[1] <= 2.5 and waits[2] == 30


def test_a_frame_that_timed_out_is_asked_again_next_time(walk, server, answer):
    release = threading.Event()
    server.respond = lambda body: json.dumps(answer) if "unknown" not in shown(body)[2] or release.wait(20) else ""
    table = gl.annotate(walk, model=server.model(timeout=1.5, tries=1))
    release.set()
    assert table.status.tolist() == ["failed", "ok", "ok", "ok"] and "ReadTimeout" in table.problem[0]
    assert gl.compliance(table).frames.item() == 3
    assert set(gl.annotate(walk, model=server.model()).status) == {"ok"} and len(server.requests) == 5


def test_a_server_without_constraints_is_used_without_and_the_result_says_so(walk, server, answer):
    server.respond = lambda body: (400, "unknown field") if "response_format" in body else json.dumps(answer)
    table = gl.annotate(walk, model=server.model())
    assert set(table.status) == {"ok"} and not table.constrained.any()


def test_the_key_goes_to_the_server_and_nowhere_else(walk, server, answer, tmp_path, monkeypatch, caplog, capsys):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("OPENAI_API_KEY", "meant-for-another-server")
    gl.annotate(walk, 10, model=server.model(), prompt="plain")
    assert server.requests.pop()["authorization"] is None
    monkeypatch.setenv("GAZELAB_API_KEY", KEY + "\n")
    server.respond = lambda body: (404, f"no route for {KEY}") if "unknown" in shown(body)[2] else f"Your key: {KEY}"
    model = server.model()
    table = gl.annotate(walk, model=model)
    assert server.requests[0]["authorization"] == f"Bearer {KEY}" and "[key]" in table.problem[0]
    server.respond = lambda body: (401, f"{KEY} is wrong")
    with pytest.raises(gl.ModelUnavailable, match="refused the key") as refused:
        gl.annotate(walk, model=model)
    with pytest.raises(gl.InputError, match="no key in it") as misplaced:
        gl.ModelServer(f"{server.address}?key={KEY}")
    files = [file.read_text() for file in tmp_path.rglob("*") if file.is_file()]
    seen = [
        *files,
        table.to_csv(),
        model,
        vars(model),
        refused.value,
        misplaced.value,
        caplog.text,
        capsys.readouterr(),
    ]
    assert files and KEY not in str(seen)


def test_the_server_and_its_model_are_checked_at_once(server):
    assert gl.ModelServer(server.address.removesuffix("v1")).address == server.address
    with pytest.raises(gl.ModelUnavailable, match="Did you mean 'vlm'"):
        gl.ModelServer(server.address, "vlm2")
    server.models = [{"id": "a"}, {"id": "b"}]
    for name in (None, "c"):
        with pytest.raises(gl.ModelUnavailable, match=r"lists \['a', 'b'\]"):
            gl.ModelServer(server.address, name)
    server.shutdown()
    server.server_close()
    with pytest.raises(gl.ModelUnavailable, match="does not answer"):
        gl.ModelServer(server.address)


def test_a_corpus_goes_on_past_sessions_and_frames_that_are_missing(walk, server, tmp_path):
    blind = gl.Session.from_arrays(walk.time, walk.values("position"), name="blind")
    short = walk.assign(video_frame=walk.data.video_frame + 15).assign_attrs(name="short")
    table = gl.annotate(gl.Corpus.from_recordings([walk, blind, short]), model=server.model())
    assert table.groupby("session").status.agg(list).to_dict() == {"walk": ["ok"] * 4, "short": ["ok"] * 3 + ["failed"]}
    assert "no frame 45" in table.problem.iloc[-1] and "without video" in table.attrs["problems"]["blind"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"every": 0}, "above 0"),
        ({"every": float("nan")}, "above 0"),
        ({"frame_count": 0}, "1 or more"),
        ({"frame_count": 2, "every": 1}, "every= has no effect"),
        ({"model": 7}, "model must be"),
        ({"retries": -1}, "0 or more"),
        ({"prompt": "cot"}, "'steps'"),
        ({"prompt": "questions"}, "local model"),
        ({"source": []}, "nothing to annotate"),
        ({"source": Path(__file__)}, "as a picture"),
        ({"model": Path(__file__).parent}, "lacks config.json"),
        ({"cache": __file__}, "is a file"),
    ],
)
def test_bad_arguments(walk, server, options, message):
    with pytest.raises(gl.InputError, match=message):
        gl.annotate(**{"source": walk, "model": server.model()} | options)


def test_the_release_list_and_sidecars_round_trip(walk, server, answer, tmp_path):
    server.respond = lambda body: "?" if "unknown" in shown(body)[2] else json.dumps(answer | {"narration": "Café ☕"})
    corpus = gl.Corpus.from_recordings({"20251020_163423": walk, "../odd.name": walk})
    table = gl.annotate(corpus, model=server.model()).sort_values(["session", "pose_idx"], ignore_index=True)
    for path in (tmp_path / "all.json", tmp_path / "sidecars"):
        gl.export_annotations(table, path)
        back = gl.read_annotations(path)[list(table)].astype(table.dtypes)
        pd.testing.assert_frame_equal(back, table)
    assert len(list((tmp_path / "sidecars").iterdir())) == 2
    records = json.loads((tmp_path / "sidecars/20251020_163423.json").read_text(), parse_constant=pytest.fail)
    assert list(records[0])[:6] == ["session", "pose_idx", "timestamp", "second", "gaze_dot", "annotation"]
    assert [record["annotation"] for record in records[:2]] == ["", "Café ☕"]
    gl.export_egotraj({"20251020_163423": walk}, tmp_path / "walks.h5")
    opened = gl.open_egotraj(tmp_path / "walks.h5", annotations=tmp_path / "sidecars")["20251020_163423"]
    assert opened.annotations.pose_idx.tolist() == [0, 10, 20, 30]
