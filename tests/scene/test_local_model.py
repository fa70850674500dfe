"""The transformers back end, against `generate`."""

import pandas as pd
import pytest
import torch

import gazelab as gl
from gazelab.catalog import load_catalog
from gazelab.scene import hub, local, prompts
from gazelab.scene.frames import read_picture
from gazelab.scene.schema import FIELDS, read_answer


def generated(model, instructions, picture, text, tokens):
    """What transformers' own attention, cache and loop write."""
    model.network.set_attn_implementation({"text_config": "sdpa"})
    inputs = model.encode(instructions, picture, text)
    output = model.network.generate(**inputs, max_new_tokens=tokens, do_sample=False)
    model.network.set_attn_implementation({"text_config": local.ATTENTION})
    return model.processor.tokenizer.decode(output[0, inputs.input_ids.shape[1] :], skip_special_tokens=True)


@pytest.fixture(scope="module")
def qwen(tiny_qwen):
    return gl.LocalModel(tiny_qwen, device="cpu")


@pytest.fixture(scope="module")
def questions(texture):
    return [(texture(0, (112, 84)), "Ego stands."), (texture(1, (56, 140)), "Ego walks a long way."), (texture(2), "")]


def test_batched_free_decoding_equals_generate(qwen, questions, monkeypatch):
    monkeypatch.setattr(local, "REPLY_TOKENS", 30)
    replies = qwen.ask("plain", questions, constrained=False)
    assert replies == [generated(qwen, prompts.PROMPTS["plain"], *question, 30) for question in questions]
    assert len(set(replies)) == 3


@pytest.mark.parametrize("prompt", ["plain", "questions"])
def test_random_weights_still_fit_the_schema_whatever_the_batch(qwen, questions, prompt):
    replies = qwen.ask(prompt, questions, constrained=True)
    assert [read_answer(reply)[1] for reply in replies] == [""] * 3 and len(set(replies)) == 3
    assert qwen.ask(prompt, questions[1:2], constrained=True) == replies[1:2]


def test_dictated_text_leaves_the_scores_of_a_plain_forward_pass(qwen, questions):
    with torch.inference_mode():
        batch = qwen._start("Look.", questions[:2])
        for row, words in enumerate(["a", "several words"]):
            batch.pending[row] += qwen.vocabulary.encode(words)
        ours = batch._advance([0, 1])[1]
        qwen.network.set_attn_implementation({"text_config": "sdpa"})
        inputs, more = qwen.encode("Look.", *questions[1]), torch.tensor([qwen.vocabulary.encode(words)])
        for key, tail in {"input_ids": more, "attention_mask": more * 0 + 1, "mm_token_type_ids": more * 0}.items():
            inputs[key] = torch.cat([inputs[key], tail], dim=1)
        theirs = qwen.network(**inputs).logits[0, -1]
        qwen.network.set_attn_implementation({"text_config": local.ATTENTION})
    torch.testing.assert_close(ours, theirs, atol=1e-3, rtol=1e-3)


def test_a_finished_job_loads_no_model_and_new_weights_start_over(walk, tiny_qwen, monkeypatch):
    first = gl.annotate(walk, 10, model=tiny_qwen)
    monkeypatch.setattr(local, "load_network", lambda *_, **__: 1 / 0)
    pd.testing.assert_frame_equal(gl.annotate(walk, 10, model=tiny_qwen), first)
    (tiny_qwen / "model.safetensors").touch()
    with pytest.raises(ZeroDivisionError):
        gl.annotate(walk, 10, model=tiny_qwen)


def test_the_default_is_the_papers_model_only_where_it_fits(tiny_qwen, monkeypatch):
    monkeypatch.setattr(local, "find_weights", lambda name: hub.Weights(name, tiny_qwen, "1"))
    for gigabytes, name in ((0, hub.SMALL_ANNOTATOR), (16, hub.SMALL_ANNOTATOR), (23, hub.LARGE_ANNOTATOR)):
        monkeypatch.setattr(local, "_free_memory", lambda device, free=gigabytes * 2**30: free)
        assert gl.LocalModel().name == name


def test_every_default_model_is_in_the_catalog():
    licences = {entry.hub: entry.licence for entry in load_catalog().models.values()}
    for name in (hub.LARGE_ANNOTATOR, hub.SMALL_ANNOTATOR, hub.DETECTOR, hub.POSE, hub.SEGMENTER, hub.DEPTH):
        assert licences[name] in ("Apache-2.0", "MIT")


def test_smolvlm_on_real_frames(street_files, downloaded, monkeypatch):
    downloaded(hub.SMALL_ANNOTATOR)
    model = gl.LocalModel(hub.SMALL_ANNOTATOR)
    table = gl.annotate(street_files, model=model)
    assert table.status.tolist() == ["ok", "ok"] and set(table.model) == {hub.SMALL_ANNOTATOR}
    assert all(set(table[name]) <= set(field.labels) for name, field in FIELDS.items())
    assert table.agents.str.contains("pedestrians").all() and "indoors" not in set(table.context)
    assert table.annotation[0] != table.annotation[1]
    assert [[dot["u"], dot["v"]] for dot in table.gaze_dot] == [
        pytest.approx(at, abs=3) for at in ([578, 561], [556, 498])
    ]
    monkeypatch.setattr(local, "REPLY_TOKENS", 10)
    question = read_picture(street_files[0]), "Ego stands still."
    assert model.ask("plain", [question], False) == [generated(model, prompts.PROMPTS["plain"], *question, 10)]
