import gzip
import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import gazelab as gl
from gazelab import limits
from gazelab.gaze.readers.file import parse_gaze

# A pixel is a millimetre and the centre is pixel (500, 300), so 500 pixels right of it are 45 degrees.
SCREEN = gl.Screen(pixels=(1001, 601), size_mm=(1001, 601), distance_mm=500)
NAN = np.nan
seeded = settings(derandomize=True, max_examples=60, deadline=None, database=None)


def close(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=1e-6)


def test_gazebase_columns(saved):
    text = "n,x,y,val,xT,yT,dP,lab\n0,NaN,NaN,4,1,2,0,-1\n1,1.5,-52,0,1,2,800,2\n2,9,9,4,1,2,810,0\n3,1,1,0,1,2,820,1\n"
    gaze = gl.read_gaze(saved(text, "S_2007_S1_RAN.csv"))
    close(gaze.time, [0, 0.001, 0.002, 0.003])
    close(gaze.position, [[NAN, NAN], [1.5, -52], [NAN, NAN], [1, 1]])
    close(gaze.data.pupil, [NAN, 800, 810, 820])
    assert gaze.data.label.values.tolist() == [5, 2, 0, 1]
    assert (gaze.data.target == [1, 2]).all()
    assert [gaze.attrs[key] for key in ("subject", "round", "session", "task")] == [7, 2, 1, "RAN"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("n,x,y,val\n0,1,2,0\n1,1", "cut short"),
        ("n,x,val\n0,1,0\n", "'y'"),
        ("a,b\n0,1\n", "columns="),
        ("n,x,y\n0,NaN,NaN\n1,NaN,NaN\n", "no valid sample"),
        ("n,x,y\n0,960,540\n", 'unit="px"'),
        ("time,x,y\n0,1,2\n", "time_unit="),
        ("time_ms,x,y\n0,1,2\n", "what unit"),
        ("time_ms,x_px,y_px\n0,1,2\n", "gazelab.Screen"),
        ("time_s,x_deg,y_deg\n" + "".join(f"{n},1,2\n" for n in range(30)), "1 Hz"),
        ("subject,time_ms,x_deg,y_deg\na,0,1,2\nb,0,1,2\n", "several recordings"),
        (b"SR_RESEARCH_1000FILE", "edf2asc"),
    ],
)
def test_nothing_is_guessed(saved, content, message):
    with pytest.raises(gl.InputError, match=rf"table\.csv.*{message}"):
        gl.read_gaze(saved(content))


def test_too_many_samples_are_refused(saved, monkeypatch):
    monkeypatch.setattr(limits, "SAMPLES", 2)
    with pytest.raises(gl.InputError, match="above the limit"):
        gl.read_gaze(saved("n,x,y\n0,1,1\n1,1,1\n2,1,1\n"))


def test_a_mapped_table_in_pixels_has_y_up(saved):
    path = saved("Trial;T;Gaze H;Gaze V;OK\n1;0;1000;300;yes\n1;10;500;-200;yes\n1;20;0;0;no\n2;0;500;300;yes\n")
    columns = {"time": "t", "x": "Gaze H", "y": "gaze v", "valid": "OK"}
    gaze = gl.read_gaze(path, columns=columns, time_unit="ms", screen=SCREEN, where={"Trial": 1})
    close(gaze.position, [[45, 0], [0, 45], [NAN, NAN]])
    assert gaze.rate == 100


@pytest.mark.parametrize(
    ("origin", "unit", "place"),
    [
        ("center", "px", (500, 300)),
        ("center, y down", "mm", (500, -300)),
        ("bottom left", "px", (1000, 600)),
        ("top left", "fraction", (1000.5 / 1001, 0.5 / 601)),
    ],
)
def test_origins(origin, unit, place):
    close(gl.Screen((1001, 601), (1001, 601), 500, origin).degrees(*place, unit), [45, np.degrees(np.arctan(0.6))])


def test_a_screen_in_metres_is_refused():
    with pytest.raises(gl.InputError, match="millimetres"):
        gl.Screen((1920, 1080), (0.53, 0.3), 0.65)
    with pytest.raises(gl.InputError, match="not centimetres"):
        gl.Screen((1920, 1080), (528, 297), 65)


def test_real_pixels_from_the_centre(real_data):
    path, geometry = real_data / "targets/eyelink_binocular.tsv.xz", ((1920, 1080), (528, 297), 650)
    columns = {name: name for name in ("left_x", "left_y", "right_x", "right_y")}
    options = {"columns": columns | {"time": "timestamp", "target_x": "tar_x", "target_y": "tar_y"}, "time_unit": "ms"}
    with pytest.raises(gl.InputError, match="origin"):
        gl.read_gaze(path, screen=gl.Screen(*geometry), **options)
    gaze = gl.read_gaze(path, screen=gl.Screen(*geometry, "center"), **options)
    assert gaze.rate == pytest.approx(1000)
    shown = gl.read_table(path)["target_id"].to_numpy() > 0
    assert abs(gaze.data.position - gaze.data.target)[shown].median() < 1


def test_an_interrupted_log_keeps_its_samples(saved):
    gaze = gl.read_gaze(saved("time_ms,x_deg,y_deg\n0,1,1\n2,3,3\n1,2,2\n3,4,4\n4,-1"))
    close(gaze.position[:, 0], [1, 2, 3, 4])
    assert gaze.attrs["cut_short"]
    assert gaze.attrs["repairs"] == {"rows_out_of_order": 1}


def test_a_clock_that_restarts_leaves_a_gap(saved):
    gaze = gl.read_gaze(saved("n,x,y\n" + "".join(f"{n % 200},{n / 100},0\n" for n in range(400))))
    close(gaze.position[:, 0], np.arange(400) / 100)
    assert np.flatnonzero(np.diff(gaze.time) > 0.5).tolist() == [199]


def test_sixty_hertz_in_whole_milliseconds(saved):
    gaze = gl.read_gaze(saved("n,x,y\n" + "".join(f"{round(n * 1000 / 60)},1,2\n" for n in range(601))))
    assert gaze.rate == pytest.approx(60)


@seeded
@given(
    st.lists(st.tuples(st.floats(-40, 40) | st.just(NAN), st.floats(-40, 40)), max_size=80),
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", ","), ("\t", ".")]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["", "\ufeff", "Study 4\n\n"]),
    st.sampled_from(["", "NaN", "n/a"]),
    st.permutations(["N", "x", "Y"]),
)
def test_any_spelling_of_a_table_gives_its_samples(places, marks, line_end, top, missing, order):
    position = np.array([(0.5, 0.25), *places])
    table = pd.DataFrame({"N": np.arange(len(position)), "x": position[:, 0], "Y": position[:, 1]})[order]
    text = table.to_csv(sep=marks[0], decimal=marks[1], lineterminator=line_end, na_rep=missing, index=False)
    position[np.isnan(position[:, 0])] = NAN
    np.testing.assert_array_equal(parse_gaze((top + text).encode(), "a.csv").position, position)


def test_gazebasevr(real_data):
    path = real_data / "tables/gazebase_vr_example.csv"
    gaze, table = gl.read_gaze(path), pd.read_csv(path)
    close(gaze.eye("right").position, table[["rx", "ry"]])
    close(gaze.time, table["n"] / 1000)


@pytest.mark.parametrize("units", [("[μs]", "[DACS px]", "[mm]"), ("", "", "")])
def test_tobii_pro_lab(saved, units):
    eyes = [f"Gaze point {side} {axis} {units[1]}" for side in ("left", "right") for axis in "XY"]
    header = [f"Recording timestamp {units[0]}", "Sensor", "Eyetracker timestamp", "Event", *eyes]
    header += [f"Pupil diameter left {units[2]}", f"Pupil diameter right {units[2]}", "Validity left", "Validity right"]
    rows = [
        "0|||RecordingStart||||||||",
        "4000|Eye Tracker|904000||1000|300|500|-200|3,25|3,5|Valid|Valid",
        "5000|Mouse||||||||||",
        "8000|Eye Tracker|908000||0|0|500|300||3,5|Invalid|Valid",
    ]
    gaze = gl.read_gaze(saved("\n".join(["|".join(header), *rows]).replace("|", "\t"), "a.tsv"), screen=SCREEN)
    close(gaze.time, [0, 0.004])
    close(gaze.eye("left").position, [[45, 0], [NAN, NAN]])
    close(gaze.eye("right").position, [[0, 45], [0, 0]])
    close(gaze.data.pupil, [[3.25, 3.5], [NAN, 3.5]])


def test_pupil_neon_keeps_nanoseconds(saved):
    text = "section id,timestamp [ns],gaze x [px],worn,blink id,azimuth [deg],elevation [deg]\n" + "".join(
        f"a-1,{1700000000123456789 + n * 5_000_001},800,{worn},{blink},{n},-2\n"
        for n, (worn, blink) in enumerate([(1, ""), (0, ""), (1, 3), (1, "")])
    )
    gaze = gl.read_gaze(saved(text))
    np.testing.assert_allclose(gaze.time, np.arange(4) * 0.005000001, atol=1e-12)
    close(gaze.position, [[0, -2], [NAN, NAN], [NAN, NAN], [3, -2]])


def test_pupil_core(saved):
    text = "gaze_timestamp,confidence,gaze_point_3d_x,gaze_point_3d_y,gaze_point_3d_z\n"
    text += "7.00,0.9,100,0,100\n7.01,0.9,0,-100,100\n7.02,0.2,0,0,100\n7.03,1,-100,0,-100\n"
    close(gl.read_gaze(saved(text)).position, [[45, 0], [0, 45], [NAN, NAN], [45, 0]])


def block(eyes, rows, rate=1000, extra=""):
    return f"START\t1 \t{eyes}\tSAMPLES\tEVENTS\nSAMPLES\tGAZE\t{eyes}\tRATE\t{rate}.00\tTRACKING\tCR{extra}\n{rows}"


def asc(*blocks):
    return "** CONVERTED FROM a.edf\nMSG\t1 GAZE_COORDS 0.00 0.00 1000.00 600.00\n" + "END\t9\n".join(blocks)


def test_asc_whose_eye_changes_between_blocks(saved):
    text = asc(
        block("LEFT", "10\t 1000.0\t 300.0\t 700.0\t...\n"),
        block("LEFT\tRIGHT", ""),
        block("RIGHT", "11\t 0.0\t 300.0\t 710.0\t I..\n", extra="\tHTARGET\tINPUT"),
        block("LEFT\tRIGHT", "12\t   .\t   .\t 0.0\t 500.0\t -200.0\t 720.0\t.C...\n"),
    )
    gaze = gl.read_gaze(saved(text, "a.asc"), screen=SCREEN)
    close(gaze.eye("left").position, [[45, 0], [NAN, NAN], [NAN, NAN]])
    close(gaze.eye("right").position, [[NAN, NAN], [-45, 0], [0, 45]])
    close(gaze.data.pupil, [[700, NAN], [NAN, 710], [NAN, 720]])


@pytest.mark.parametrize("first", [0, 1])
def test_asc_at_two_kilohertz_with_whole_milliseconds(saved, first):
    rows = "".join(f"{1000 + n // 2}\t500.0\t300.0\t700.0\t...\n" for n in range(first, 9))
    gaze = gl.read_gaze(saved(asc(block("RIGHT", rows, 2000)), "a.asc"), screen=SCREEN)
    close(gaze.time, np.arange(9 - first) / 2000)
    assert gaze.attrs["eye"] == "right"


def test_an_interrupted_asc_with_accented_messages(saved):
    rows = "10 500,0 300,0 7 ...\nMSG\t15 4 début\n3 pommes é là\n11 1000,0 300,0 7 ...\n12 10"
    path = saved(asc(block("LEFT", rows)).replace("\n", "\r\n").encode("cp1252"), "a.asc")
    close(gl.read_gaze(path, screen=SCREEN).position, [[0, 0], [45, 0]])
    assert gl.read_messages(path)["time"].tolist() == [-0.009, 0.001]


@seeded
@given(st.data())
def test_a_damaged_asc_gives_samples_or_a_clear_error(data):
    content = asc(block("LEFT\tRIGHT", "".join(f"{n}\t5.0\t3.0\t7.0\t.\t.\t0.0\t.....\n" for n in range(5)))).encode()
    cut = data.draw(st.integers(0, len(content)))
    damaged = content[:cut] + data.draw(st.binary(max_size=3)) + content[data.draw(st.integers(cut, len(content))) :]
    try:
        assert len(parse_gaze(damaged, "a.asc", SCREEN)) <= 6
    except gl.InputError as error:
        assert "a.asc" in str(error)


def test_asc_asks_for_its_screen(saved):
    path = saved(asc(block("LEFT", "10\t1.0\t3.0\t7.0\n")), "a.asc")
    with pytest.raises(gl.InputError, match=r"Screen\(pixels=\(1000, 600\)"):
        gl.read_gaze(path)
    with pytest.raises(gl.InputError, match="was recorded at"):
        gl.read_gaze(path, screen=gl.Screen((1920, 1080), (528, 297), 650))


@pytest.fixture
def bids(saved, tmp_path):
    shown = {"ScreenDistance": 0.5, "ScreenOrigin": ["top", "left"], "ScreenResolution": [1001, 601]}
    saved(json.dumps({"StimulusPresentation": shown | {"ScreenSize": [1.001, 0.601]}}), "task-read_events.json")
    saved("{}", "dataset_description.json")
    for subject in ("01", "02"):
        stem = f"sub-{subject}/beh/sub-{subject}_task-read_recording-"
        for label, eye, place in (("eye1", "right", "1000\t300"), ("eye2", "left", "500\t-200")):
            sidecar = {"Columns": ["timestamp", "x_coordinate", "y_coordinate"], "x_coordinate": {"Units": "pixel"}}
            saved(json.dumps(sidecar | {"RecordedEye": eye, "SamplingFrequency": 500}), f"{stem}{label}_physio.json")
            rows = "100\tn/a\tn/a\n" + "".join(f"{n}\t{place}\n" for n in range(102, 160 + 2 * (eye == "left"), 2))
            saved(gzip.compress(rows.encode()), f"{stem}{label}_physio.tsv.gz")
        saved('{"Columns": ["cardiac"]}', f"{stem}cardiac_physio.json")
        saved(gzip.compress(b"1\n"), f"{stem}cardiac_physio.tsv.gz")
    return tmp_path


def test_bids(bids):
    corpus = gl.open_gaze(bids)
    assert corpus.index.to_dict("index") == {f"sub-0{n}_task-read": {"subject": n, "task": "read"} for n in (1, 2)}
    gaze = corpus["sub-02_task-read"]
    assert (gaze.rate, len(gaze)) == (500, 31)
    close(gaze.eye("right").position[[0, 1, -1]], [[NAN, NAN], [45, 0], [NAN, NAN]])
    close(gaze.eye("left").position[-1], [0, 45])


def test_what_is_read_survives_saving(bids, tmp_path):
    gaze = gl.open_gaze(bids)["sub-01_task-read"]
    gaze.save(tmp_path / "saved/a.h5")
    xr.testing.assert_identical(gl.load(tmp_path / "saved/a.h5").data, gaze.data)
    assert gl.open_gaze(tmp_path / "saved").index.loc["a"].to_dict() == {"subject": 1, "task": "read"}
