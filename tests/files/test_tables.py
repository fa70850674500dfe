import gzip

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import gazelab as gl
from gazelab import limits
from gazelab.tables import numbers, parse_table
from gazelab.tables.plain import plain_columns

CLEAN = "subject,task,mental_tiredness,note\n1,TEX,2.5,café\n2,RAN,7,\n12,TEX,1.25,ok\n"
EXPECTED = pd.DataFrame(
    {
        "subject": [1, 2, 12],
        "task": ["TEX", "RAN", "TEX"],
        "mental_tiredness": [2.5, 7, 1.25],
        "note": ["café", None, "ok"],
    }
)
SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("2.5", '"2,5"').replace("1.25", '"1,25"'),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "names as words": CLEAN.replace("subject,task,mental_tiredness", "SUBJECT ,Task,Mental tiredness"),
    "title": "Ratings, spring term\n\n" + CLEAN,
    "padded title": "Ratings,,,\n,,,\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "units": CLEAN.replace("note\n", "note\n,,[1-7],\n"),
    "blank rows": CLEAN.replace("\n2,", "\n\n   \n,,,\n2,") + ",,,\n\n",
    "footer": CLEAN + "Logging ended at 24.9",
    "spaces": CLEAN.replace(",", ", ").replace("TEX", '"TEX"'),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "remark left off": CLEAN.replace("7,\n", "7\n"),
    "no last line end": CLEAN.rstrip(),
    "decomposed accent": CLEAN.replace("é", "e\u0301"),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(form, saved):
    pd.testing.assert_frame_equal(gl.read_table(saved(SAVED[form])), EXPECTED)


def test_columns_aligned_with_spaces(saved):
    assert gl.read_table(saved("  t    x\n  1  2.5\n 10   -3\n")).values.tolist() == [[1, 2.5], [10, -3]]


def test_thousands_follow_the_tables_decimal_mark(saved):
    assert gl.read_table(saved("n;x\n999;0,5\n1.000;1.234,5\n")).values.tolist() == [[999, 0.5], [1000, 1234.5]]
    assert gl.read_table(saved('n,x\n"1,000",0.5\n')).values.tolist() == [[1000, 0.5]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a;b\n1;1,234\n", "'1,234' could mark decimals or thousands"),
        ("a,b\n1,2\n3,about 4\n", "data row 2: b is 'about 4'"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3: 3 cells under a header of 2"),
        ("a,b,c\n1,2,3\n4,6\n7,8,9\n", "line 3: 2 cells"),
        ("a,b,B\n1,2,3\n", "two columns called 'b'"),
        ("a,b\n", "no data"),
        ("", "is empty"),
        ("a,b\n1,2\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_an_unclear_table_is_refused_with_the_cause(text, message, saved):
    with pytest.raises(gl.InputError, match=rf"table\.csv.*{message}"):
        numbers(gl.read_table(saved(text)), "b")


def test_a_packed_table_is_read_within_the_limit(saved, monkeypatch):
    path = saved(gzip.compress(b"a,b\n" + b"1,2\n" * 10_000), "table.csv.gz")
    assert len(gl.read_table(path)) == 10_000
    with pytest.raises(gl.InputError, match="cut short"):
        gl.read_table(saved(path.read_bytes()[:-20], "cut.csv.gz"))
    monkeypatch.setattr(limits, "BYTES", 10_000)
    with pytest.raises(gl.InputError, match="above the limit"):
        gl.read_table(path)


def test_a_real_headset_log(real_data):
    log = gl.read_table(real_data / "tables/hololens_unity_log.txt")
    assert log.shape == (1245, 23)
    assert log["hud_cue_up"].dtype == bool
    assert (np.diff(log["time"]) > 0).all()


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.text('ab1.,;\t "\n\r-é\0', max_size=40))
def test_any_text_gives_a_table_or_a_clear_error(text):
    try:
        assert parse_table(text.encode(), "noise.csv").columns.num_rows > 0
    except gl.InputError as error:
        assert "noise.csv" in str(error)


CELL = st.from_regex(r"\A(-?[0-9]{1,9}(\.[0-9]{0,8})?|NaN|)\Z") | st.text("-.1Nae \r\n,", max_size=3)


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.tuples(CELL, CELL), min_size=1, max_size=3), st.sampled_from(["\n", "\r\n"]))
def test_the_fast_path_gives_exactly_the_numbers_or_declines(rows, line_end):
    text = "".join(",".join(row) + line_end for row in rows)
    columns = plain_columns(memoryview(text.encode()), 2, ",", ".")
    if columns is not None:
        expected = [[float(cell or "nan") for cell in line.split(",")] for line in text.splitlines()]
        np.testing.assert_array_equal(np.array([each.to_pylist() for each in columns], float).T, expected)


def test_the_fast_path_takes_a_file_of_samples():
    n, x, target = plain_columns(memoryview(b"0;-15,275756;NaN\r\n1;;NaN\r\n"), 3, ";", ",")
    assert (str(n.type), x.to_pylist(), target.null_count) == ("int64", [-15.275756, None], 2)


@pytest.fixture
def people():
    return gl.simulate_gazebase(people=3, tasks=["TEX", "RAN"], sessions=2, seconds=1)


def test_ratings_reach_the_recordings(people, saved, caplog):
    text = "Participant;Session;Task;Overall difficulty;Age\n002;S2;tex;6,5;31\n1;1;RAN;;40\n99;1;TEX;1;20\n"
    joined = people.join(saved(text))
    assert joined["SIM_1002_S2_TEX"].attrs["difficulty"] == 6.5
    assert joined.index["age"].dropna().to_dict() == {"SIM_1001_S1_RAN": 40, "SIM_1002_S2_TEX": 31}
    assert "no row for 10 of 12 recordings" in caplog.text


def test_a_table_of_people_reaches_all_their_recordings(people):
    ages = pd.DataFrame({"age": [20, 30, 40]}, pd.Index([3, 1, 2], name="subject"))
    assert people.join(ages).index.groupby("subject")["age"].agg(set).tolist() == [{30}, {40}, {20}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("subject,difficulty\n1,2\n1,3\n", "several different rows for subject 1"),
        ("subject,difficulty\n1001,2\n", "starts with subject 1001, and the corpus with subject 1"),
        ("who,difficulty\n1,2\n", "shares no column"),
        ("subject,difficulty\n1,2\n2,9\n", "row 2: difficulty is 9"),
        ("subject,task,difficulty\n1,TEX,2\n,RAN,3\n", "row 2: subject is empty"),
        ("subject,task,difficulty\n1,TEX,2\n2,RA", "middle of its last row"),
        ("subject,note\n1,café\n".encode("cp1252"), "not UTF-8"),
    ],
)
def test_unclear_keys_and_ratings_are_refused(people, saved, text, message):
    with pytest.raises(gl.InputError, match=message):
        people.join(saved(text))


def test_exported_text_never_becomes_a_formula(tmp_path):
    table = pd.DataFrame({"=a": ["=1+1", " @x", "-2", "a\r=1"], "b": [-1.5, 2, 3, 4]}, pd.Index(list("+xyz"), name="n"))
    gl.export_table(table, tmp_path / "a.csv")
    back = pd.read_csv(tmp_path / "a.csv")
    assert back.to_dict("list") == {"n": ["'+", *"xyz"], "'=a": ["'=1+1", "' @x", "'-2", "a\r=1"], "b": [-1.5, 2, 3, 4]}
    gl.export_table(table, tmp_path / "a.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "a.parquet"), table.reset_index())


def test_exported_scores_keep_their_labels_and_mark(tmp_path):
    scores = xr.Dataset({"error": ("model", [0.5])}, {"model": ["ours"]}, {"simulated": True})
    gl.export_table(scores, tmp_path / "a.tsv")
    assert gl.read_table(tmp_path / "a.tsv").to_dict("records") == [{"model": "ours", "error": 0.5, "simulated": True}]
