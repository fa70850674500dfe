"""Trains the weights that ship with gazelab: python -m gazelab.synthesis.pretrain GAZEBASE synthesizer.safetensors"""

import argparse
from pathlib import Path

import gazelab as gl

from .curriculum import Curriculum
from .windows import open_windows

STEPS = {"encoder": 2000, "flow": 2000, "sampler": 5600}


def pretrain(people: gl.Corpus[gl.Gaze], checkpoints: Path, scale: float = 1.0) -> gl.Synthesizer:
    """`fit`'s stages, each at the window length that makes the most of a CPU."""
    model, histories = gl.Synthesizer(encoder={"folds": 4, "light": True}), {}
    budgets = {
        name: model.defaults.update(steps=steps, checkpoint=checkpoints).share(scale) for name, steps in STEPS.items()
    }
    with open_windows(people, 1600) as windows:
        settings = budgets["encoder"].update(batch_size=48)
        histories["encoder"] = Curriculum(model, windows, windows.of([]), settings).train_encoder(settings)
    with open_windows(people, 5000) as windows:  # as long as the windows that people are enrolled from
        Curriculum(model, windows, windows.of([]), model.defaults.update(batch_size=64)).fit_space()
    with open_windows(people, model.window) as windows:
        tasks = windows.number_tasks([], windows.subjects)
        curriculum = Curriculum(model, windows, windows.of([]), model.defaults)
        histories["flow"] = curriculum.train_flow(budgets["flow"])
        histories["sampler"] = curriculum.train_sampler(budgets["sampler"])
    model.record(histories, subjects=people.subjects, tasks=tasks, rate=1000.0, recordings=list(people))
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gazebase", type=Path, help="a folder or zip that open_gazebase reads")
    parser.add_argument("out", type=Path, help="the file to write; checkpoints go to a folder beside it")
    parser.add_argument("--scale", type=float, default=1.0, help="train this many times as long")
    parser.add_argument("--all", action="store_true", help="use every training recording, not only the shipped model's")
    arguments = parser.parse_args()

    people, _ = gl.open_gazebase(arguments.gazebase).split()
    if not arguments.all:
        people = people.select(name=gl.Synthesizer.pretrained("cpu").facts["recordings"])
    model = pretrain(people, arguments.out.with_suffix(".checkpoints"), arguments.scale)
    model.flow.half()  # halves the file; loading brings it back to float32
    model.save(arguments.out)


if __name__ == "__main__":
    main()
