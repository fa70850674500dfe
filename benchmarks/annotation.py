"""Frames a second of `gl.annotate` against a plain `generate` loop, with the same model, frames and fields.

    python benchmarks/annotation.py [MODEL]

The loop takes one frame at a time, at our picture size and precision. Left to itself a small model does not write
the fields, so the loop is held to the very answer that `annotate` gave.
"""

import json
import sys
import tempfile
import time

import torch
from transformers import AutoModelForImageTextToText

import gazelab as gl
from gazelab.scene.frames import marked_frame
from gazelab.scene.prompts import PROMPTS
from gazelab.scene.schema import FORM

FRAMES, LOOPED = 8, 2


def timed(work):
    wall, cpu = time.perf_counter(), time.process_time()
    return work(), time.perf_counter() - wall, time.process_time() - cpu


def loop(model, network, session, table, instructions):
    for item in table.rename(columns={"annotation": "narration"}).to_dict("records"):
        inputs = model.encode(instructions, marked_frame(session, item["pose_idx"]), item["motion"])
        answer = model.vocabulary.encode(json.dumps({key: item[key] for key in FORM}, ensure_ascii=False))
        start = inputs.input_ids.shape[1]

        def allowed(_, tokens, answer=answer, start=start):
            return [answer[len(tokens) - start]]

        network.generate(**inputs, max_new_tokens=len(answer), do_sample=False, prefix_allowed_tokens_fn=allowed)


def main():
    session = gl.open_walks()["filmed_walk"]
    model = gl.LocalModel(*sys.argv[1:2])
    network = AutoModelForImageTextToText.from_pretrained(model.weights.folder, dtype=model.network.dtype)
    network.to(model.device).generate(**model.encode("", session.frame(30), "Warm up."), max_new_tokens=2)
    assert model.vocabulary
    print(f"{model}, {torch.get_num_threads()} threads. Seconds a frame, by the clock (and in CPU time):")
    # The loop can't hold an interview, so against "questions" it gets the shortest prompt.
    for prompt, theirs in (("questions", "plain"), ("steps", "steps")):
        with tempfile.TemporaryDirectory() as cache:
            settings = {"every": session.duration / FRAMES, "model": model, "prompt": prompt, "cache": cache}
            table, *ours = timed(lambda: gl.annotate(session, **settings))  # noqa: B023
            _, *plain = timed(lambda: loop(model, network, session, table[:LOOPED], PROMPTS[theirs]))  # noqa: B023
        (wall, cpu), (loop_wall, loop_cpu) = [t / len(table) for t in ours], [t / LOOPED for t in plain]
        print(
            f"{prompt:10} annotate {wall:.2f} ({cpu:.2f})   loop {loop_wall:.2f} ({loop_cpu:.2f})   "
            f"ratio {loop_wall / wall:.2f} ({loop_cpu / cpu:.2f})"
        )


if __name__ == "__main__":
    main()
