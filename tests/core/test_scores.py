import numpy as np
import pytest
import xarray as xr

import gazelab as gl


@pytest.fixture
def scores():
    ade = [[0.2624, 0.2411, 0.2849], [0.4, np.nan, np.nan]]
    return xr.Dataset(
        {
            "ade": (("model", "interval"), ade, {"units": "m", "long_name": "ADE"}),
            "match": (("model", "task"), [[12.34, 56.78], [np.nan, 9.0]], {"units": "%"}),
            "curve": (("model", "horizon"), [[1.0, 2.0], [3.0, 4.0]], {"units": "1"}),
            "aside": ("model", [1, 2], {"detail": True}),
        },
        {"model": ["z", "<b>a"], "interval": ["estimate", "low", "high"], "task": ["TEX", "RAN"], "horizon": [0.5, 1]},
    )


def test_cells_hold_estimates_with_their_intervals(scores):
    assert gl.score_table(scores).to_dict("list") == {
        "ADE (m)": ["0.262 [0.241, 0.285]", "0.400"],
        "match, TEX (%)": ["12.3", "–"],
        "match, RAN (%)": ["56.8", "9.0"],
    }
    assert gl.score_table(scores, "ade", intervals=False, model="z").to_dict() == {"ADE (m)": {"z": "0.262"}}


def test_a_dimension_of_every_score_adds_rows_and_a_selected_curve_is_shown(scores):
    assert gl.score_table(scores, "match").index.tolist() == [("TEX", "z"), ("RAN", "z"), ("RAN", "<b>a")]
    assert gl.score_table(scores, horizon=0.5)["curve"].tolist() == ["1.00", "3.00"]


def test_simulated_data_is_marked_and_names_stay_text(scores):
    page = gl.score_table(scores.assign_attrs(simulated=True))._repr_html_()
    assert "simulated" in page
    assert "<b>a" not in page
    assert "simulated" not in gl.score_table(scores)._repr_html_()


@pytest.mark.parametrize("wrong", [{"variables": "adee"}, {"task": "FXS"}, {"tsak": "TEX"}])
def test_a_wrong_name_lists_the_right_ones(scores, wrong):
    with pytest.raises(gl.InputError, match="Choose from"):
        gl.score_table(scores, **wrong)


def test_a_group_selects_its_scores_and_notes_come_last(scores):
    scores["aside"].attrs["group"] = scores["curve"].attrs["group"] = "rest"
    table = gl.score_table(scores.assign_coords(note=("model", ["", "untuned"])), "rest")
    assert table.to_dict("list") == {"aside": ["1", "2"], "note": ["", "untuned"]}
