import gzip
import json

import numpy as np
import pandas as pd
import pytest

import gazelab as gl

EVENTS = pd.DataFrame({"label": ["blink", "saccade"], "onset": [0.5, 0.1], "duration": 0.1, "amplitude": [np.nan, 2]})


def read_rows(path):
    return [line.split("\t") for line in gzip.decompress(path.read_bytes()).decode().splitlines()]


def read_sidecar(path):
    return json.loads(path.with_suffix("").with_suffix(".json").read_text())


@pytest.fixture
def binocular_run(saved):
    """The path of the right eye's file of a run whose clock starts at 5000 ms."""
    for label, eye in (("eye2", "left"), ("eye1", "right")):
        stem = f"sub-01_task-a_recording-{label}_physio"
        sidecar = {"Columns": ["timestamp", "x_coordinate", "y_coordinate"], "RecordedEye": eye, "StartTime": -2}
        saved(json.dumps(sidecar | {"timestamp": {"Units": "ms"}}), f"{stem}.json")
        path = saved(gzip.compress(b"5000\t1\t1\n5001\t1\t1\n"), f"{stem}.tsv.gz")
    return path


def test_trial_table_is_untouched(saved):
    trials = saved("onset\tduration\n0\t5\n", "sub-01_task-a_events.tsv")
    trial_sidecar = saved("{}", "sub-01_task-a_events.json")
    (path,) = gl.export_bids_events(EVENTS, trials, start=-1)
    assert (trials.read_text(), trial_sidecar.read_text()) == ("onset\tduration\n0\t5\n", "{}")
    assert path.name == "sub-01_task-a_recording-eye1_physioevents.tsv.gz"
    assert read_rows(path) == [["-0.9", "0.1", "saccade", "2.0"], ["-0.5", "0.1", "blink", "n/a"]]
    sidecar = read_sidecar(path)
    assert sidecar["Columns"] == ["onset", "duration", "trial_type", "amplitude"]
    assert (sidecar["OnsetSource"], sidecar["onset"]["Units"]) == ("timestamp", "s")


def test_each_eye_matches_the_name_and_clock_of_its_recording(binocular_run):
    left, right = gl.export_bids_events(EVENTS.assign(eye=["left", "right"]), binocular_run)
    assert (left.name.split("_")[2], right.name.split("_")[2]) == ("recording-eye2", "recording-eye1")
    assert (read_rows(left)[0][:2], read_rows(right)[0][:2]) == (["5500.0", "0.1"], ["5100.0", "0.1"])
    assert read_sidecar(left)["onset"]["Units"] == "ms"
    assert gl.export_bids_events(EVENTS, binocular_run, start=-1, overwrite=True) == [right]
    assert read_rows(right)[0][0] == "6100.0"


def test_events_of_an_unknown_eye_are_refused(binocular_run):
    with pytest.raises(gl.InputError, match="Cannot match"):
        gl.export_bids_events(EVENTS, binocular_run.with_name("sub-01_task-a_events.tsv"))


def test_existing_sidecar_needs_overwrite_and_keeps_its_keys(saved, tmp_path):
    sidecar = saved('{"TaskName": "read", "Columns": ["onset"]}', "sub-01_task-a_physioevents.json")
    path = sidecar.with_suffix(".tsv.gz")
    with pytest.raises(FileExistsError):
        gl.export_bids_events(EVENTS, path)
    assert list(tmp_path.iterdir()) == [sidecar]
    assert gl.export_bids_events(EVENTS, path, overwrite=True) == [path]
    assert (read_sidecar(path)["TaskName"], len(read_sidecar(path)["Columns"])) == ("read", 4)
