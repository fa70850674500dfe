"""Trains every generator for the same time on GazeBase's training people, and scores them on its test people.

python benchmarks/long/synthesis_quality.py GAZEBASE EKYT OUT MINUTES

It also tunes the pretrained model under the paper's own protocol.
Finished models and scores in OUT are kept, so a rerun continues.
"""

import sys
from pathlib import Path

import gazelab as gl

NAMES = ("Synthesizer", "EyeMakeYou", "DiffEyeSyn", "SPEyeGAN", "VAE")
SAMPLERS = {"ddpm, 50 steps": {}, "fast, 6 steps": {"sampler": "fast"}, "ddim, 10 steps": {"sampler": "ddim"}}
PROTOCOL_STEPS = 3000


def kept(path, make):
    if not path.exists():
        gl.save(make(), path)
    return gl.load(path)


def make_model(name):
    """eyemakeyou_quality.py covers the diffusion models' default recipe."""
    is_diffusion = name in ("EyeMakeYou", "DiffEyeSyn")
    return getattr(gl, name)("small", recipe="literal") if is_diffusion else gl.make_generator(name)


def show(scores, *groups):
    for group in groups:
        print(gl.score_table(scores, group, task="TEX").T.to_csv(sep="|"), flush=True)


def main(gazebase, ekyt, out, minutes):
    train, test = gl.open_gazebase(gazebase).split()
    test, judge, out = test.select(task="TEX", round=2), gl.EKYT.from_published(ekyt), Path(out)
    groups = "spatial", "identity", "swap", "anonymity", "realism"

    shipped = gl.Synthesizer.pretrained()
    both = {"shipped": shipped, "refined": (shipped, {"refine": 4})}
    show(kept(out / "shipped.h5", lambda: gl.score_synthesis(both, test, judge=judge)), *groups)

    models = {}
    for name in NAMES:
        models[name] = kept(
            out / f"{name}.safetensors",
            lambda name=name: make_model(name).fit(train, minutes=float(minutes), validation=0),
        )
        print(name, models[name].facts["steps"], "steps", flush=True)
    show(kept(out / "equal.h5", lambda: gl.score_synthesis(models, test, judge=judge)), *groups)

    few = {name: (models["EyeMakeYou"], options) for name, options in SAMPLERS.items()}
    show(kept(out / "samplers.h5", lambda: gl.score_synthesis(few, test, judge=False)), "spatial", "realism")

    def tune():
        model = shipped.with_encoder(judge, train, weights={"identity": 20}, enrolment="own")
        return model.fit(train, steps=PROTOCOL_STEPS, validation=0, checkpoint=out / "protocol")

    tuned = kept(out / "protocol.safetensors", tune)
    circular = {"tuned": tuned, "refined": (tuned, {"refine": 4}), "eyelids": (tuned, {"eyelids": True})}
    show(kept(out / "protocol.h5", lambda: gl.score_synthesis(circular, test, judge=judge)), *groups)


if __name__ == "__main__":
    main(*sys.argv[1:])
