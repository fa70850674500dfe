import datetime
from decimal import Decimal
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import gazelab as gl
from gazelab import limits, storage

AWKWARD = {"none": None, "flag": True, "text": "é<b>", "array": np.array([1.5, 2]), "nested": {"a": [1, None]}}


@pytest.fixture
def gaze():
    x = np.array([0, 1, np.nan, 3])
    return gl.Gaze.from_arrays(1.7e9 + np.arange(4) / 4, x, -x, pupil=x, target=np.ones((4, 2)), simulated=True)


def test_gaze_survives(gaze, tmp_path):
    gaze.save(tmp_path / "a.h5")
    loaded = gl.load(tmp_path / "a.h5")
    xr.testing.assert_identical(loaded.data, gaze.data)
    assert (loaded.attrs["start"], loaded.mark, loaded.data.position.sel(axis="y")[3]) == (1.7e9, "simulated", -3)


@pytest.mark.parametrize("name", [None, "speed"])
def test_labelled_results_survive(name, tmp_path):
    array = xr.DataArray([[True, False]], {"model": ["é"], "lag": ("lag", [1, 2], {"units": "seconds"})}, name=name)
    array.attrs = AWKWARD
    for result in (array, xr.Dataset({"score": array}, attrs={"judge": None})):
        gl.save(result, tmp_path / "a.h5")
        xr.testing.assert_identical(gl.load(tmp_path / "a.h5"), result)


def test_tables_survive(tmp_path):
    table = pd.DataFrame({"label": pd.Categorical(["pso", "blink"]), "onset": [0.5, np.nan]}, index=["a", "b"])
    table.attrs = {"simulated": True, "eye": None}
    gl.save(table, tmp_path / "a.h5")
    pd.testing.assert_frame_equal(gl.load(tmp_path / "a.h5"), table)
    assert gl.load(tmp_path / "a.h5").attrs == table.attrs
    gl.save(table.onset, tmp_path / "a.h5")
    pd.testing.assert_series_equal(gl.load(tmp_path / "a.h5"), table.onset)


def test_wrong_files_are_named(gaze, tmp_path, monkeypatch):
    path = tmp_path / "a.h5"
    gaze.save(path)
    with monkeypatch.context() as patch:
        patch.setattr(storage, "FORMAT_VERSION", 0)
        with pytest.raises(gl.InputError, match="Upgrade gazelab"):
            gl.load(path)
    with monkeypatch.context() as patch:
        patch.setattr(limits, "BYTES", 10)
        with pytest.raises(gl.InputError, match="above the limit"):
            gl.load(path)
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(gl.InputError, match=r"a\.h5 is damaged"):
        gl.load(path)
    h5py.File(path, "w").close()
    with pytest.raises(gl.InputError, match="open_egotraj"):
        gl.load(path)
    path.write_text("n,x,y")
    with pytest.raises(gl.InputError, match="read_gaze"):
        gl.load(path)


def test_files_of_format_1_still_open():
    """Never write these files again: they stand for what users have stored."""
    folder, time = Path(__file__).with_name("format_1"), np.arange(60) / 30
    gaze = gl.load(folder / "gaze.h5")
    np.testing.assert_array_equal(gaze.position, np.column_stack([time, -time]))
    assert gaze.attrs["subject"] == 7
    model = gl.load(folder / "forecaster.safetensors")
    for session in (gl.load(folder / "session.h5"), gl.open_egotraj(folder / "walks.h5")["line"]):
        assert np.flatnonzero(session.bad).tolist() == [0]
        np.testing.assert_allclose(model.predict(session, at=1.9).position[0, -1], [-0.0031, 1.5809, 5.464], atol=1e-3)


@pytest.mark.parametrize(
    "value",
    [
        datetime.date(2024, 5, 1),
        datetime.time(10, 30),
        pd.Timestamp("2024-05-01 10:30", tz="Europe/Berlin"),
        pd.Timedelta(90, "s"),
        pd.Period("2024-05"),
        pd.Interval(20, 30),
        Decimal("1.10"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_joined_values_survive(gaze, tmp_path, value):
    corpus = gl.Corpus.from_recordings([gaze.assign_attrs(name="a", subject=1)])
    corpus.join(pd.DataFrame({"subject": [1], "visit": [value]}))["a"].save(tmp_path / "a.h5")
    assert gl.load(tmp_path / "a.h5").attrs["visit"] == value


def test_date_column_of_a_ratings_file_survives(gaze, tmp_path):
    (tmp_path / "ratings.csv").write_text("subject,date,difficulty\n1,2024-05-01,3\n")
    corpus = gl.Corpus.from_recordings([gaze.assign_attrs(name="a", subject=1)]).join(tmp_path / "ratings.csv")
    corpus["a"].save(tmp_path / "a.h5")
    assert gl.load(tmp_path / "a.h5").attrs["date"] == datetime.date(2024, 5, 1)


MIXED_TABLE = pd.DataFrame(
    {"subject": [1, "p2", None], "age": pd.cut([21, 35, 99], [20, 30, 40]), "run": pd.Categorical([2, 1, 2]), "x": 0.5}
)


@pytest.mark.parametrize(
    "table",
    [
        MIXED_TABLE,
        MIXED_TABLE[:0],
        MIXED_TABLE.set_index("subject"),
        MIXED_TABLE.set_index(["age", "run"]),
        MIXED_TABLE.groupby("age", observed=False)[["x"]].agg(["mean", "size"]),
        MIXED_TABLE.pivot_table(index="run", columns="age", values="x", observed=False),
        MIXED_TABLE.set_axis([0, "a", "a", 1.5], axis=1),
        pd.DataFrame({"dot": [{"x": 1}, [1, 2], "none"]}),
    ],
)
def test_tables_that_parquet_cannot_hold_survive(table, tmp_path):
    gl.save(table, tmp_path / "a.h5")
    pd.testing.assert_frame_equal(gl.load(tmp_path / "a.h5"), table)
    gl.save(table.iloc[:, 0], tmp_path / "a.h5")
    pd.testing.assert_series_equal(gl.load(tmp_path / "a.h5"), table.iloc[:, 0])


def test_mixed_columns_are_exported_to_parquet_as_text(tmp_path):
    gl.export_table(MIXED_TABLE, tmp_path / "a.parquet")
    exported = pd.read_parquet(tmp_path / "a.parquet")
    assert exported.iloc[0].tolist() == ["1", "(20, 30]", 2, 0.5]
    assert exported.iloc[2].isna().tolist() == [True, True, False, False]


def test_saved_file_that_is_open_in_h5py_loads(gaze, tmp_path):
    gaze.save(tmp_path / "a.h5")
    with h5py.File(tmp_path / "a.h5", locking=False):
        assert len(gl.load(tmp_path / "a.h5")) == 4


def test_arrays_of_mixed_types_and_intervals_survive(tmp_path):
    ages = xr.DataArray([21.0, 35.0], {"subject": np.array([1, "p2"], object)}, name="age")
    for result in (ages, ages.groupby_bins(ages, [20, 30, 40]).mean(), MIXED_TABLE[["subject", "x"]].to_xarray()):
        gl.save(result, tmp_path / "a.h5")
        xr.testing.assert_identical(gl.load(tmp_path / "a.h5"), result)
    with pytest.raises(gl.InputError, match="MultiIndex"):
        gl.save(ages.stack(row=["subject"]), tmp_path / "a.h5")


def test_attribute_of_an_unknown_type_is_named(gaze, tmp_path):
    gaze.assign_attrs(rating=pd.NA).save(tmp_path / "a.h5")
    assert gl.load(tmp_path / "a.h5").attrs["rating"] is None
    with pytest.raises(gl.InputError, match="got a set"):
        gaze.assign_attrs(tags={"a"}).save(tmp_path / "a.h5")
