"""Trains a diffusion model on GazeBase's training people for a given time, and scores it on the test people.

python benchmarks/long/eyemakeyou_quality.py GAZEBASE EKYT OUT MODEL PRESET MINUTES [--own-encoder]

The published EKYT is the judge. Without --own-encoder it is also the encoder and the loss, as in the paper.
"""

import argparse
from pathlib import Path

import gazelab as gl

SAMPLERS = {"ddpm": {}, "fast": {"sampler": "fast"}, "ddim": {"sampler": "ddim"}}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("gazebase", "ekyt", "output_directory"):
        parser.add_argument(name, type=Path)
    parser.add_argument("model", choices=["EyeMakeYou", "DiffEyeSyn"])
    parser.add_argument("preset", choices=["paper", "small"])
    parser.add_argument("minutes", type=float)
    parser.add_argument("--own-encoder", action="store_true")
    arguments = parser.parse_args()

    train, test = gl.open_gazebase(arguments.gazebase).split()
    judge = gl.EKYT.from_published(arguments.ekyt)
    model = getattr(gl, arguments.model)(arguments.preset, encoder=None if arguments.own_encoder else judge)
    model.fit(train, minutes=arguments.minutes, validation=0, checkpoint=arguments.output_directory / "checkpoints")
    model.save(arguments.output_directory / "model.safetensors")
    print(model.facts["steps"], "steps", flush=True)

    entrants = {name: (model, options) for name, options in SAMPLERS.items()}
    scores = gl.score_synthesis(entrants, test.select(task="TEX", round=2), judge=judge)
    gl.save(scores, arguments.output_directory / "scores.h5")
    for group in ("spatial", "identity", "swap", "realism"):
        print(gl.score_table(scores.drop_vars("note"), group, task="TEX").T.to_csv(sep="|"))


if __name__ == "__main__":
    main()
