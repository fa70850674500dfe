"""Annotating frames with a vision-language model."""

from __future__ import annotations

import hashlib
import logging
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from .. import clock
from ..cache import cache_folder
from ..corpus import Corpus
from ..errors import InputError, require_choice, require_path, require_whole
from ..progress import progress
from ..session.annotations import compute_sample_checksum
from ..session.core import Session
from . import frames
from .arguments import reject_unused_arguments, require_seconds
from .hub import ModelUnavailable
from .journal import Journal, digest
from .prompts import EXAMPLE_TEXTS, INTERVIEW, PROMPTS, RETRY
from .schema import FORM, read_answer

if TYPE_CHECKING:
    from .local import LocalModel
    from .server import ModelServer

log = logging.getLogger("gazelab")

ANSWER_COLUMNS = ["annotation", "decision", *(key for key in FORM if key not in ("narration", "decision"))]
TEXT_COLUMNS = [*ANSWER_COLUMNS, "status", "problem", "reply", "motion", "model", "model_version", "prompt"]
COLUMNS = [
    *("session", "pose_idx", "time", *TEXT_COLUMNS, "attempts", "constrained", "gaze_dot"),
    *("timestamp", "second", "video_segment", "video_frame", "simulated", "sample_checksum"),
]


class Frame(NamedTuple):
    key: str  # changes with anything that the model is shown
    motion: str
    gaze: tuple[float, float] | None
    place: dict[str, Any]  # the first columns of its row in the result


Reader = Callable[[list[int]], Iterator[np.ndarray | InputError]]


def annotate(
    source: Session | Corpus[Session] | Sequence[str | Path] | str | Path,
    every: float | None = None,
    *,
    frame_count: int | None = None,
    model: str | Path | LocalModel | ModelServer | None = None,
    prompt: str | None = None,
    constrained: bool = True,
    retries: int = 2,
    cache: str | Path | None = None,
) -> pd.DataFrame:
    """Describe video frames or image files with a vision-language model.

    Parameters
    ----------
    source : Session, Corpus, path or list of paths
        The sessions or image files to annotate.
    every : float, optional
        Seconds between annotated frames of a session. The default is 1.
    frame_count : int, optional
        Annotate this many frames of each session instead. A larger count includes the frames of a smaller one, so
        their answers and reviews stay valid.
    model : str, Path, LocalModel or ModelServer, optional
        A name or a directory is loaded as a `LocalModel`.
    prompt : {"steps", "plain", "questions"}, optional
        Five steps with examples, the keys alone, or one step at a time (the default for very small models).
    constrained : bool, default True
        Whether decoding is constrained to the schema.
    retries : int, default 2
        How often a reply that breaks the schema is requested again, before the frame is reported as failed.
    cache : str or Path, optional
        The directory to which each answer is written as it arrives. A repeated call requests only the frames that
        are missing or failed.

    Returns
    -------
    pandas.DataFrame
        A row for each frame.
    """
    if frame_count is None:
        select_rows = partial(frames.sampled_rows, every=require_seconds("every", 1.0 if every is None else every))
    else:
        reject_unused_arguments("together with frame_count=", every=every is not None)
        select_rows = partial(frames.select_nested_rows, frame_count=require_whole("frame_count", frame_count))
    if isinstance(source, Corpus):
        job = _Job(model, prompt, constrained, retries, cache)
        rows, problems = [], dict(source.problems)
        # Sessions are planned one at a time, here: there is one model, and it is the slow part.
        for name in progress(source, "Sessions", unit="session"):
            try:
                plan = _plan_session(source[name], select_rows)
            except (InputError, FileNotFoundError) as error:
                problems[name] = str(error)
            else:
                rows += job.run(name, *plan)
        if problems:
            summary = f"{len(problems)} of {len(source)} sessions can't be annotated. {next(iter(problems.values()))}"
            if not rows:
                raise InputError(summary)
            log.warning("%s All are listed in the result's attrs['problems'].", summary)
        return _table(rows, problems=problems)
    if isinstance(source, Session):
        name = source.name
        plan = _plan_session(source, select_rows)
    else:
        name = ""
        plan = _plan_files(source)
        reject_unused_arguments("on image files", every=every is not None, frame_count=frame_count is not None)
    return _table(_Job(model, prompt, constrained, retries, cache).run(name, *plan))


def _plan_session(session: Session, select_rows: Callable[[Session], np.ndarray]) -> tuple[list[Frame], Reader]:
    if not isinstance(session, Session):
        raise InputError(f"source must hold sessions, got a {type(session).__name__}.")
    rows = select_rows(session)
    planned = []
    for row, name, motion in zip(rows, frames.frame_names(session, rows), frames.motions(session, rows), strict=True):
        time, gaze = float(session.time[row]), frames.gaze_pixel(session, row)
        place = {"session": session.name, "pose_idx": int(row), "time": time, "simulated": bool(session.mark)}
        place |= {"timestamp": session.attrs.get("start", 0.0) + time, "second": int(time + clock.TOLERANCE)}
        place |= {pointer: int(session.values(pointer)[row]) for pointer in ("video_segment", "video_frame")}
        place["sample_checksum"] = compute_sample_checksum(session, row)
        planned.append(Frame(digest(name, motion, gaze), motion, gaze, place))
    return planned, lambda wanted: frames.pictures(session, rows[wanted].tolist())


def _plan_files(source: Sequence[str | Path] | str | Path) -> tuple[list[Frame], Reader]:
    names = [source] if isinstance(source, str | Path) else source
    if not (isinstance(names, Sequence) and names and all(isinstance(name, str | Path) for name in names)):
        raise InputError("There is nothing to annotate. Give a Session, a Corpus, or a list of picture files.")
    paths = [require_path(name) for name in names]
    planned = []
    for path in paths:
        content = hashlib.sha256(frames.read_picture(path).tobytes()).hexdigest()
        place = {"session": str(path), "pose_idx": 0, "time": 0.0, "simulated": False, "sample_checksum": content[:8]}
        planned.append(Frame(content, frames.UNKNOWN_MOTION, None, place))
    return planned, lambda wanted: (frames.read_picture(paths[number]) for number in wanted)


class _Job:
    """One model and one way of asking it."""

    def __init__(
        self, model: Any, prompt: str | None, constrained: bool, retries: int, cache: str | Path | None
    ) -> None:
        self.retries, self.constrained = require_whole("retries", retries, 0), bool(constrained)
        if prompt is not None:
            require_choice("prompt", prompt, PROMPTS)
        if model is None or isinstance(model, str | Path):
            if "://" in str(model):
                raise InputError("model is a name or a folder. For a server, give model=gazelab.ModelServer(address).")
            from .local import LocalModel

            model = LocalModel(model)
        if not hasattr(model, "iterate_replies"):
            raise InputError(f"model must be a name, a directory, a LocalModel or a ModelServer, got {model!r}.")
        self.model, self.prompt = model, prompt or (model.prompt if constrained else "steps")
        if self.prompt == "questions" and not (constrained and model.can_interview):
            raise InputError('prompt="questions" needs a local model and constrained=True. Use prompt="steps".')
        wording = INTERVIEW if self.prompt == "questions" else PROMPTS[self.prompt]
        settings = digest(model.name, model.version, wording, RETRY, FORM, self.constrained, self.retries)
        self.folder = cache_folder(cache) / "annotations" / settings

    def run(self, name: str, planned: list[Frame], read: Reader) -> list[dict[str, Any]]:
        """The rows of the result for these frames."""
        journal = Journal(self.folder / f"{digest(name)}.jsonl")
        # Caches of format 1 also hold failures.
        cached = {key: result for key, result in journal.entries.items() if result["status"] == "ok"}
        wanted = [number for number, frame in enumerate(planned) if frame.key not in cached]
        if wanted:
            journal.require_writable()
        work = zip((planned[number] for number in wanted), read(wanted), strict=True)
        failures: dict[str, dict[str, Any]] = {}  # not cached, so the next call requests them again
        size = -(-len(wanted) // -(-len(wanted) // self.model.batch)) if wanted else 1  # even batches
        # A batch takes a while, so the bar shows from the start.
        counts = {"total": len(planned), "initial": len(planned) - len(wanted)}
        with progress(None, "Annotating", unit="frame", delay=0 if wanted else 1, **counts) as bar:
            while batch := list(islice(work, size)):
                failures |= {frame.key: _failure(image) for frame, image in batch if isinstance(image, InputError)}
                shown = [(frame, picture) for frame, picture in batch if not isinstance(picture, InputError)]
                failures |= self._answer(shown, journal)
                bar.update(len(batch))
        about = {"model": self.model.name, "model_version": self.model.version, "prompt": self.prompt}
        results = journal.entries | failures
        return [frame.place | about | {"motion": frame.motion} | results[frame.key] for frame in planned]

    def _answer(self, shown: list[tuple[Frame, np.ndarray]], journal: Journal) -> dict[str, dict[str, Any]]:
        """Write each valid answer to the journal as it arrives, and return the results of the frames that failed."""
        marked = {frame.key: frames.with_marker(picture, frame.gaze) for frame, picture in shown}
        texts = {
            frame.key: frame.motion + ("" if marked[frame.key][1] else " No red dot is visible.") for frame, _ in shown
        }
        hints = dict.fromkeys(texts, "")
        unanswered, invalid = {}, {}
        for attempt in range(1, self.retries + 2):
            if not hints:
                break
            questions = [(marked[key][0], texts[key] + hint) for key, hint in hints.items()]
            keys = list(hints)
            hints = {}
            for index, reply in self.model.iterate_replies(self.prompt, questions, self.constrained):
                key = keys[index]
                facts = {
                    "attempts": attempt,
                    "gaze_dot": marked[key][1],
                    "constrained": self.constrained and self.model.can_constrain,
                }
                if isinstance(reply, InputError):
                    unanswered[key] = _failure(reply) | {"gaze_dot": marked[key][1]}
                    continue
                answer, problem = read_answer(reply)
                if answer:
                    journal.update({key: {"annotation": answer.pop("narration"), "status": "ok"} | answer | facts})
                elif attempt > self.retries:
                    invalid[key] = _failure(problem) | {"reply": reply} | facts
                else:
                    # Decoding is greedy, so the same words would bring the same reply.
                    hints[key] = RETRY.format(problem=problem, attempt=attempt + 1)
        if unanswered and len(unanswered) == len(texts) and (len(texts) > 3 or not journal.entries):
            raise ModelUnavailable(
                f"{next(iter(unanswered.values()))['problem']}. Mend that and run again: no answer is lost."
            )
        return unanswered | invalid


def _failure(cause: object) -> dict[str, Any]:
    return {"status": "failed", "problem": str(cause), "attempts": 0, "constrained": False, "gaze_dot": None}


def _table(rows: list[dict[str, Any]], **attrs: Any) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=COLUMNS).astype(dict.fromkeys(TEXT_COLUMNS, "string"))
    table.attrs = attrs | ({"simulated": True} if table["simulated"].any() else {})
    if failed := int((table["status"] == "failed").sum()):
        log.warning("%d of %d frames have no annotation. The column `problem` says why.", failed, len(table))
    if copied := int(_copied(table).sum()):
        log.warning("%d of %d answers repeat an example of the prompt. Use a larger model.", copied, len(table))
    return table


def _copied(table: pd.DataFrame) -> pd.Series:
    """Whether two or more of an answer's texts are the prompt's own. One could be chance."""
    texts = table.filter(regex="^annotation$|_note$").astype("string")
    return sum(texts[column].str.rstrip(".").isin(EXAMPLE_TEXTS).astype(int) for column in texts) >= 2


def compliance(*tables: pd.DataFrame) -> pd.DataFrame:
    """For each model, prompt and kind of decoding, the shares of frames whose reply fitted the schema.

    `copied` is the share that fits it only by repeating an example. Frames that the model never saw are left out.
    """
    if not tables or not all(isinstance(part, pd.DataFrame) and "attempts" in part for part in tables):
        raise InputError("tables must be one or more results of gazelab.annotate, as in compliance(first, second).")
    table = pd.concat([part[part["attempts"] > 0] for part in tables], ignore_index=True)
    # Different weights under one name are different models.
    is_ambiguous = table.groupby("model")["model_version"].transform("nunique") > 1
    table["model"] = table["model"].mask(is_ambiguous, table["model"] + "@" + table["model_version"].str[:8])
    fits = (table["status"] == "ok").astype(bool)
    shares = table.assign(
        first_try=fits & (table["attempts"] == 1),
        after_retries=fits,
        copied=_copied(table),
    ).groupby(["model", "prompt", "constrained"], sort=False)[["first_try", "after_retries", "copied"]]
    result = shares.mean().astype(float)
    result.insert(0, "frames", shares.size())
    return result
