"""What every model shares: constructor keywords, saved weights, and checkpoints that belong to one fit."""

from copy import deepcopy
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import save_file

import gazelab as gl
from gazelab.model import Model
from gazelab.serialization import to_json
from gazelab.weights import read_tensors

FORMAT_1 = Path(__file__).with_name("format_1")
WEIGHT_FILES = [path for path in sorted(FORMAT_1.glob("*.safetensors")) if path.stat().st_size > 1000]
QUICK = {"steps": 4, "batch_size": 8, "progress": False, "device": "cpu"}
TINY = {"width": 8, "hidden": 8, "patch": 15, "knots": 3}


@pytest.fixture(scope="module")
def people():
    return gl.simulate_gazebase(people=3, tasks=["TEX"], seconds=5.5)


@pytest.fixture(scope="module")
def walks():
    return gl.simulate_walks(4, 8, scene=False)


def write_without_checksum(path, tensors, header):
    save_file(tensors, path, {"gazelab": to_json({key: value for key, value in header.items() if key != "checksum"})})


def interrupt(history):
    raise KeyboardInterrupt


@pytest.mark.parametrize("source", [*WEIGHT_FILES, "pretrained"], ids=lambda source: Path(source).stem)
def test_zeroed_weights_without_a_checksum_are_refused(source, tmp_path):
    source = Path(gl.__file__).parent / "synthesis/synthesizer.safetensors" if source == "pretrained" else source
    content = source.read_bytes()
    header_size = 8 + int.from_bytes(content[:8], "little")
    for fraction in (0.5, 0.05):
        zero_count = int(fraction * (len(content) - header_size))
        (tmp_path / "model").write_bytes(content[:-zero_count] + bytes(zero_count))
        with pytest.raises(gl.InputError, match="filled with zeros"):
            gl.load(tmp_path / "model")


def test_one_changed_bit_fails_the_checksum(tmp_path):
    gl.EKYT(1, light=True).save(tmp_path / "model")
    content = bytearray((tmp_path / "model").read_bytes())
    content[-1000] ^= 1
    (tmp_path / "model").write_bytes(content)
    with pytest.raises(gl.InputError, match="do not match their checksum"):
        gl.load(tmp_path / "model")


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_non_finite_weight_is_refused(tmp_path, value):
    model = gl.EKYT(1, light=True)
    model.folds[0].head.bias.data[3] = value
    model.save(tmp_path / "model")
    with pytest.raises(gl.InputError, match=r"folds\.0\.head\.bias holds NaN or infinity"):
        gl.load(tmp_path / "model")


def test_save_replaces_only_what_save_wrote(tmp_path):
    path, model = tmp_path / "model.safetensors", gl.ConstantVelocity()
    save_file({"weight": torch.ones(1)}, path)
    with pytest.raises(FileExistsError, match="overwrite=True"):
        model.save(path)
    with safe_open(path, "pt") as file:
        assert file.keys() == ["weight"]
    model.save(path, overwrite=True)
    gl.LinearExtrapolation().save(path)
    assert isinstance(gl.load(path), gl.LinearExtrapolation)


@pytest.mark.parametrize(
    ("class_name", "keyword", "expected"),
    [
        ("Forecaster", "memroy", "memory"),
        ("Forecaster", "horizn", "horizon"),
        ("ConstantVelocity", "lookback", "look_back"),
        ("LinearExtrapolation", "obsreve", "observe"),
        ("EgoCast", "widht", "width"),
        ("Synthesizer", "enrollment", "enrolment"),
        ("DiffEyeSyn", "encodr", "encoder"),
        ("EKYT", "fold", "folds"),
        ("VAE", "sed", "seed"),
    ],
)
def test_constructors_suggest_the_nearest_keyword(class_name, keyword, expected):
    with pytest.raises(gl.InputError, match=f"Did you mean '{expected}'"):
        getattr(gl, class_name)(**{keyword: 1})


def test_ineffective_training_settings_raise(people, walks):
    for call, message in [
        (lambda: gl.VAE().fit(people, steps=5, minutes=1), "one budget"),
        (lambda: gl.VAE().fit(people, checkpoint_seconds=5), "without a checkpoint"),
        (lambda: gl.VAE().fit(people, keep_best=True), "no validation data"),
        (lambda: gl.EKYT(1).fit(people, validations=3), "no validation data"),
        (lambda: gl.EgoCast().fit(walks, keep_best=True), "no validation data"),
        (lambda: gl.Forecaster().fit(walks, keep_best=True, validations=0), "validations=0"),
        (lambda: gl.Forecaster().fit(walks, provenance={}), "Unknown training setting"),
        (lambda: gl.Forecaster().fit(walks, clip=0), "above zero"),
    ]:
        with pytest.raises(gl.InputError, match=message):
            call()


@pytest.mark.parametrize(
    ("class_name", "arguments", "changes"),
    [
        ("Forecaster", {"width": 4, "members": 2}, {"memory": 30, "seed": 1, "observe": 1.51}),
        ("CXATransformer", {"preset": "small", **TINY}, {"heads": 1, "loss": "l1", "dropout": 0.5}),
        ("Synthesizer", {"preset": "small"}, {"weights": {"flow": 2}, "enrolment": "own", "seed": 1}),
        ("EyeMakeYou", {"preset": "small"}, {"weights": {"identity": 2}, "seed": 1}),
        ("EKYT", {"folds": 1, "light": True}, {"seed": 1}),
        ("VAE", {}, {"seed": 1}),
    ],
)
def test_a_checkpoint_refuses_another_configuration(class_name, arguments, changes, people, walks, tmp_path):
    model_class = getattr(gl, class_name)
    data = walks if issubclass(model_class, gl.ForecastModel) else people
    with pytest.raises(KeyboardInterrupt):
        model_class(**arguments).fit(data, checkpoint=tmp_path, callback=interrupt, **QUICK)
    for name, value in changes.items():
        with pytest.raises(gl.InputError, match=f"differs in constructor argument {name}"):
            model_class(**arguments | {name: value}).fit(data, checkpoint=tmp_path, **QUICK)


def test_a_checkpoint_refuses_another_class_encoder_or_initial_weights(people, tmp_path):
    encoder = Model.load(FORMAT_1 / "ekyt.safetensors", "cpu")
    other_encoder = deepcopy(encoder)
    other_encoder.folds[0].deviation += 1
    fitted = gl.EyeMakeYou("small", encoder=encoder).fit(people, checkpoint=tmp_path, **QUICK)
    for model, difference in [
        (gl.DiffEyeSyn("small", encoder=encoder), "model class"),
        (gl.EyeMakeYou("small", encoder=other_encoder), "encoder weights"),
        (fitted, "initial weights"),
    ]:
        with pytest.raises(gl.InputError, match=difference):
            model.fit(people, checkpoint=tmp_path, **QUICK)


def test_a_refused_fit_leaves_the_model_unchanged(walks, tmp_path):
    train, first, second = (walks.select(subject=subjects) for subjects in (["P01", "P02"], "P03", "P04"))
    model = gl.MTransformer(preset="small", **TINY).fit(train, first, checkpoint=tmp_path, **QUICK)
    expected = model.predict(walks["walk_04"], at=3)
    with pytest.raises(gl.InputError, match="differs in validation sessions"):
        model.fit(train, second, checkpoint=tmp_path, **QUICK)
    assert model.predict(walks["walk_04"], at=3).identical(expected)


@pytest.mark.parametrize("name", ["synthesizer", "ekyt", "vae"])
@pytest.mark.parametrize("same_object", [True, False])
def test_fitting_a_fitted_model_resumes_to_the_same_weights(name, same_object, people, tmp_path):
    initial = Model.load(FORMAT_1 / f"{name}.safetensors", "cpu")
    model = deepcopy(initial)
    with pytest.raises(KeyboardInterrupt):
        model.fit(people, checkpoint=tmp_path, checkpoint_seconds=0, callback=interrupt, **QUICK)
    assert model.fingerprint != initial.fingerprint
    resumed = (model if same_object else deepcopy(initial)).fit(people, checkpoint=tmp_path, **QUICK)
    assert resumed.fingerprint == initial.fit(people, **QUICK).fingerprint


def test_a_checkpoint_of_format_1_resumes(walks, tmp_path, caplog):
    def fit(**settings):
        return gl.EgoCast(preset="small", **TINY).fit(walks, checkpoint=tmp_path, **QUICK | settings)

    expected = fit().fingerprint
    (path,) = tmp_path.iterdir()
    tensors, header = read_tensors(path)
    header["recipe"] = {name: value for name, value in header["recipe"].items() if " " not in name}
    write_without_checksum(path, {name: tensor.clone() for name, tensor in tensors.items()}, header)
    with pytest.raises(gl.InputError, match="differs in seed"):
        fit(seed=1)
    assert fit().fingerprint == expected
    assert "does not record its model's configuration" in caplog.text


def test_a_forecaster_that_stored_an_invalid_seed_opens(tmp_path):
    tensors, header = read_tensors(FORMAT_1 / "forecaster_unknown_keywords.safetensors")
    header["config"]["seed"] = "random"
    write_without_checksum(tmp_path / "model", tensors, header)
    assert gl.load(tmp_path / "model").config["seed"] is None


def test_traits_weight_with_a_dense_encoder_raises_but_a_saved_one_opens(tmp_path):
    with pytest.raises(gl.InputError, match="needs a light encoder"):
        gl.Synthesizer("small", encoder={"folds": 1}, weights={"traits": 2})
    gl.Synthesizer("small", encoder={"folds": 1}).save(tmp_path / "new")
    tensors, header = read_tensors(tmp_path / "new")
    header["config"]["weights"] = {"traits": 2, "flow": 3}
    write_without_checksum(tmp_path / "old", tensors, header)
    assert gl.load(tmp_path / "old").config["weights"] == {"flow": 3}
