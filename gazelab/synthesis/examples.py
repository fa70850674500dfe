"""A small, even sample of a corpus to try generators on."""

from itertools import islice

from ..corpus import Corpus
from ..errors import InputError
from ..gaze.core import Gaze
from .scoring.cases import Cases


def first_windows(corpus: Corpus[Gaze], seconds: float = 5.0) -> Corpus[Gaze]:
    """Each person's first `seconds` that are at least half clean, at the task that most people did."""
    cases = Cases(corpus, seconds)
    counts = cases.index.groupby("task")["subject"].nunique()
    task = "TEX" if counts.get("TEX") == counts.max() else counts.idxmax()
    found = [gaze for person in cases.people(task) for gaze in islice(cases._excerpts(person, task), 1)]
    if not found:
        raise InputError(f"No recording has usable gaze. {next(iter(cases.problems.values()), '')}")
    return Corpus.from_recordings(found)
