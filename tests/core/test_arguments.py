"""Every argument of every public call has an effect or raises."""

import inspect
import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import gazelab as gl
from gazelab.scene.schema import FIELDS

# Calls for which any keyword has an effect: it names a new attribute, variable, fact or control.
OPEN_ENDED = ("Recording.assign_attrs", "Session.assign", "Model.record", "interact")


def list_public_calls():
    """Yield the name and owner of each public function, class and method."""
    for module in (gl, gl.plot, gl.widgets):
        for name in module.__all__:
            value = getattr(module, name)
            if inspect.isfunction(value) or (inspect.isclass(value) and not issubclass(value, Exception)):
                yield pytest.param(module, name, id=f"{module.__name__}.{name}")
                for method_name, method in inspect.getmembers(value, inspect.isroutine):
                    if method_name[0] != "_" and str(getattr(method, "__module__", "")).startswith("gazelab"):
                        yield pytest.param(value, method_name, id=f"{name}.{method_name}")


@cache
def make_gaze():
    return gl.simulate_gaze(seconds=6)


@cache
def make_people():
    return gl.simulate_gazebase(4, "TEX", seconds=6)


@cache
def make_walks():
    return gl.simulate_walks(4, 8, scene=False)


@cache
def make_model(model_class):
    return gl.Synthesizer.pretrained() if model_class is gl.Synthesizer else model_class()


def make_review(directory):
    sample = pd.DataFrame({"session": ["a"], "pose_idx": [0], "time": [0.0], "annotation": ["text"], "status": ["ok"]})
    return gl.Review(sample.assign(**dict.fromkeys(FIELDS)), directory, "anna")


def make_split():
    return gl.split_walks(make_walks(), validation=0)


SCORES = xr.Dataset({"ade": (("model", "task"), [[1.0]])}, {"model": ["a"], "task": ["TEX"]})
# For each call that takes **keywords: a keyword that it accepts, and a function that makes its positional arguments.
KEYWORD_CALLS = {
    "Corpus.select": ("subject", lambda owner, path: [make_people()]),
    "Gaze.events": ("min_saccade", lambda owner, path: [make_gaze()]),
    "Gaze.from_arrays": ("subject", lambda owner, path: [[0, 0.001], [0, 0], [0, 0]]),
    "Session.from_arrays": ("gaze_direction", lambda owner, path: [[0, 0.1], np.zeros((2, 3))]),
    "read_session": ("offset", lambda owner, path: [path]),
    "open_gaze": ("time_unit", lambda owner, path: [path]),
    "score_table": ("task", lambda owner, path: [SCORES]),
    "view": ("identities", lambda owner, path: [make_gaze()]),
    "Review.record": ("context", lambda owner, path: [make_review(path), 0]),
    "EKYT.fit": ("steps", lambda owner, path: [make_model(owner), make_people()]),
    "Generator.fit": ("steps", lambda owner, path: [make_model(owner), make_people()]),
    "Generator.sample": ("identity", lambda owner, path: [make_model(owner), make_gaze()]),
    "Generator.sample_corpus": ("identity", lambda owner, path: [make_model(owner), make_people(), path]),
    "ForecastModel.fit": ("steps", lambda owner, path: [make_model(owner), make_walks()]),
    "ablate_inputs": ("steps", lambda owner, path: [make_walks(), make_split(), ["Y"]]),
    "benchmark_forecasts": ("steps", lambda owner, path: [{"a": gl.ConstantVelocity()}, make_walks(), make_split()]),
    "paper_models": ("horizon", lambda owner, path: []),
}


@pytest.mark.parametrize(("owner", "name"), list(list_public_calls()))
def test_misspelt_keyword_raises_and_suggests_the_valid_one(owner, name, tmp_path):
    call = getattr(owner, name)
    if call.__qualname__ in OPEN_ENDED:
        return
    parameters = [each for each in inspect.signature(call).parameters.values() if each.name != "self"]
    keyword = max((each.name for each in parameters), key=len, default=None)
    arguments = []
    if any(each.kind is each.VAR_KEYWORD for each in parameters):
        # A forecast model's constructor needs no argument. Any other call must be listed.
        keyword, make_arguments = (
            ("horizon", lambda *_: []) if inspect.isclass(call) else KEYWORD_CALLS[call.__qualname__]
        )
        arguments = make_arguments(owner, tmp_path)
    misspelt = f"{keyword}{keyword[-1]}" if keyword else "anything"
    with pytest.raises((TypeError, gl.InputError), match=misspelt) as caught:
        call(*arguments, **{misspelt: 1})
    if keyword:
        assert f"Did you mean {keyword!r}?" in str(caught.value)


def test_public_function_keeps_its_signature_and_can_be_pickled():
    assert "screen" in inspect.signature(gl.read_gaze).parameters
    assert pickle.loads(pickle.dumps(gl.read_gaze)) is gl.read_gaze


SCREEN = gl.Screen((1920, 1080), (528, 297), 650)
ASC = "** ASC\nSTART 0 LEFT SAMPLES\n0 900 500 1\n1 900 500 1\n"
GAZEBASE = "n,x,y\n0,1,1\n1,1,1\n"
TIMED = "time_ms,x_deg,y_deg\n0,1,1\n1,1,1\n"
NEON = "timestamp [ns],azimuth [deg],elevation [deg]\n0,1,1\n5000000,1,1\n"
LOG = "timestamp,x,y,z,qw,qx,qy,qz\n0,0,0,0,1,0,0,0\n0.1,0,0,0,1,0,0,0\n"
DATED_LOG = LOG.replace("\n0,", "\n2024-01-01T00:00:00,").replace("\n0.1,", "\n2024-01-01T00:00:01,")


@pytest.mark.parametrize(
    ("reader", "content", "options"),
    [
        *(("read_gaze", ASC, {"screen": SCREEN} | each) for each in ({"unit": "deg"}, {"time_unit": "s"}, {"rate": 5})),
        ("read_gaze", GAZEBASE, {"rate": 250}),
        ("read_gaze", GAZEBASE, {"screen": SCREEN}),
        ("read_gaze", TIMED, {"rate": 250}),
        ("read_gaze", TIMED, {"columns": {"time": "time_ms", "x": "x_deg", "y": "y_deg", "target_x": "x_deg"}}),
        ("read_gaze", "x_deg,y_deg\n1,1\n1,1\n", {"rate": 250, "time_unit": "ms"}),
        ("read_gaze", NEON, {"time_unit": "ms"}),
        ("read_session", LOG, {"offset": 0.5}),
        ("read_session", LOG, {"rate": 30, "offset": 0.5}),
        ("read_session", LOG, {"drift": 1e-4}),
        ("read_session", LOG, {"tolerance": 1}),
        ("read_session", LOG, {"view": "left"}),
        ("read_session", LOG, {"gaze_frame": "head"}),
        ("read_session", DATED_LOG, {"time_unit": "ms"}),
    ],
    ids=lambda value: "+".join(value) if isinstance(value, dict) else value[:12],
)
def test_reader_argument_without_effect_raises(reader, content, options, tmp_path):
    (tmp_path / "a.txt").write_text(content)
    with pytest.raises(gl.InputError, match=f"^{list(options)[-1]}.* has no effect"):
        getattr(gl, reader)(tmp_path / "a.txt", **options)


@pytest.mark.parametrize(
    "call",
    [
        lambda: gl.open_gaze(make_people(), pattern="{subject}.csv"),
        lambda: gl.open_gaze(screen=SCREEN),
        lambda: gl.open_walks(pattern="{subject}"),
        lambda: make_people().quality(workers=2, client=object()),
        lambda: gl.plot.trace({"a": make_gaze()}, "ivt"),
        lambda: gl.plot.forecast(make_walks()["walk_01"], gl.ConstantVelocity(), 3, level=0.5),
        lambda: gl.plot.forecast_inputs(make_walks()["walk_01"], gl.ConstantVelocity(), 3, eye_height=1.2),
        lambda: gl.Session.from_arrays([0], [[0, 0, 0]], quaternion="xyzw"),
    ],
)
def test_other_argument_without_effect_raises(call):
    with pytest.raises(gl.InputError, match="has no effect"):
        call()


def test_read_session_takes_only_standard_attributes(tmp_path):
    (tmp_path / "a.csv").write_text(LOG)
    session = gl.read_session(tmp_path / "a.csv", subject="p1", name="first", familiar=True)
    assert (session.attrs["subject"], session.name, session.attrs["familiar"]) == ("p1", "first", True)
    with pytest.raises(gl.InputError, match="Did you mean 'axes'"):
        gl.read_session(tmp_path / "a.csv", axis="ros")
    with pytest.raises(gl.InputError, match=r"'where'.*assign_attrs"):
        gl.read_session(tmp_path / "a.csv", where={"view": "left"})


def test_from_arrays_converts_quaternion_order_and_axes():
    session = gl.Session.from_arrays([0], [[1, 2, 3]], [[0, 0.6, 0, 0.8]], quaternion="xyzw", axes="openxr")
    np.testing.assert_allclose(session.values("position"), [[1, 2, -3]])
    np.testing.assert_allclose(session.values("rotation"), [[0.8, 0, -0.6, 0]])
    assert not {"quaternion", "axes"} & session.attrs.keys()
