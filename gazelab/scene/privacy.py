"""A copy of a video with its people and vehicles, or its faces and licence plates, blurred."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import av
import numpy as np
import pandas as pd
import torch
from av.video.reformatter import VideoReformatter
from PIL import Image

from .. import clock
from ..errors import InputError, require_path
from ..model import pick_device
from ..progress import progress
from ..session.video import Video, open_container
from ..writing import validate_output_path, write_atomically
from . import cover
from .arguments import reject_unused_arguments, require_seconds
from .hub import DETECTOR, ModelUnavailable, find_weights
from .perception import Detector, batch_size, loaded

Finder = Callable[[Sequence[np.ndarray]], list[np.ndarray]]  # from RGB pictures to each one's boxes, as fractions

VEHICLES = ("car", "truck", "bus", "motorcycle", "motorbike")
THRESHOLD = 0.3
CELLS, BOX_CELLS = 20, 6  # the most colours that blurring keeps along the picture, and across its largest box


def blur_video(
    source: str | Path,
    target: str | Path,
    *,
    detector: str | Path | Finder = DETECTOR,
    faces: str | Path | None = None,
    plates: str | Path | None = None,
    trust: bool = False,
    every: float = 0.1,
    bridge: float = 0.4,
    threshold: float = THRESHOLD,
    device: str | None = None,
    allow_unblurred: bool = False,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Write an MP4 with the same frames and time stamps, with every person and vehicle blurred whole.

    Sound and metadata are not copied. The file appears only once it is complete.

    Parameters
    ----------
    source, target : str or Path
        The original video, and the MP4 file to write.
    detector : str, Path or callable
        A model's name or directory, or a function that takes a list of RGB images and returns, for each, an array of
        (left, top, right, bottom) boxes in fractions of the image.
    faces, plates : str or Path, optional
        EgoBlur's .jit files, which take over from `detector` for people and for vehicles.
    trust : bool, default False
        Whether to load those files, which are programs as well as weights.
    every : float, default 0.1
        Seconds between examined frames.
    bridge : float, default 0.4
        Seconds for which a box stays blurred before and after its frame.
    threshold : float, default 0.3
        The minimum score of a model's detection.
    device : str, optional
        Where the models run.
    allow_unblurred : bool, default False
        Whether to write the copy even if nothing is detected in the whole video.
    overwrite : bool, default False
        Whether an existing `target` may be replaced.

    Returns
    -------
    pandas.DataFrame
        Each frame's `time`, the number of boxes `found` in it (if it was examined) and the fraction that is `blurred`.
    """
    source, target = require_path(source), Path(target).expanduser()
    if target.exists() and target.samefile(source):
        raise InputError(f"{target} is the original video. Give another name for the blurred copy.")
    if target.suffix.lower() != ".mp4":
        raise InputError(f"The blurred copy is an MP4 file. Give a name that ends in .mp4, not {target.name}.")
    if not 0 < threshold < 1:
        raise InputError(f"threshold={threshold!r} is not a score. Give a number between 0 and 1; lower blurs more.")
    if (faces or plates) and not trust:
        raise InputError(
            f"{faces or plates} is a TorchScript program, and loading it runs its code. "
            "If it came from EgoBlur's publisher, pass trust=True."
        )
    if faces and plates and not callable(detector):
        reject_unused_arguments("when faces= and plates= are both given", detector=detector not in (None, DETECTOR))
    elif detector is None:
        raise InputError("detector=None needs both faces= and plates=. Pass a model or a function as detector.")
    if callable(detector) and not (faces or plates):
        reject_unused_arguments("on a detector function", threshold=threshold != THRESHOLD, device=device is not None)
    validate_output_path(target, overwrite=overwrite)
    every, bridge = require_seconds("every", every), require_seconds("bridge", bridge)
    times = Video(source).times
    finders = _finders(detector, faces, plates, threshold, device)
    # A tenth of a frame's slack, so that rounded stamps don't delay an examination by a frame.
    periods = np.floor((times + 0.003) / every)
    examined = {*np.unique(periods, return_index=True)[1].tolist(), len(times) - 1}
    with write_atomically(target, overwrite=overwrite) as temporary_path:
        temporary_path.touch()  # learn now, not in an hour, that the directory can't be written
        shifts, found = _examine(source, len(times), examined, finders, batch_size(device))
        if not (allow_unblurred or any(map(len, found.values()))):
            raise InputError(
                f"The detector found nothing in {len(found)} examined frames of {source}, so {target} was not written. "
                "Check the detector, lower threshold, or pass allow_unblurred=True to write an unblurred copy."
            )
        shares = _write(source, temporary_path, cover.Cover(times, shifts, found, bridge))
    counts = pd.Series({number: len(boxes) for number, boxes in found.items()}, dtype="Int64")
    return pd.DataFrame({"time": times, "found": counts.reindex(range(len(times))), "blurred": shares}).rename_axis(
        "frame"
    )


def _finders(detector: Any, faces: Any, plates: Any, threshold: float, device: str | None) -> list[Finder]:
    finders = [_egoblur(require_path(path), threshold, device) for path in (faces, plates) if path]
    kinds = [*(() if faces else ("person",)), *(() if plates else VEHICLES)]
    if callable(detector):
        return [*finders, detector]
    if kinds:
        model = loaded(Detector, find_weights(detector), device)
        if not plates and "car" not in model.names.values():
            raise ModelUnavailable(f"{detector} has no class named car, so plates would stay. Name another detector.")
        finders.append(lambda pictures: model(pictures, kinds, threshold))
    return finders


def _egoblur(path: Path, threshold: float, device: str | None) -> Finder:
    import torchvision  # noqa: F401  (registers operators that the models use)

    place = pick_device(device)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*torch.jit.load")  # deprecated, but EgoBlur comes in no other form
            model = torch.jit.load(path, map_location="cpu").to(place).eval()
    except (RuntimeError, ValueError):
        raise ModelUnavailable(
            f"{path} is not a TorchScript file. Give EgoBlur's first-generation .jit file."
        ) from None

    @torch.no_grad()
    def find(picture: np.ndarray) -> np.ndarray:
        try:
            boxes, _, scores, _ = model(torch.from_numpy(picture[..., ::-1].transpose(2, 0, 1).copy()).to(place))
        except (RuntimeError, ValueError) as error:
            raise ModelUnavailable(
                f"{path} does not run as a first-generation EgoBlur model: {str(error)[-200:]}"
            ) from None
        return boxes[scores > threshold].cpu().numpy() / np.tile(picture.shape[1::-1], 2)

    return lambda pictures: [find(picture) for picture in pictures]


def _decoded(source: Path, count: int, description: str) -> Iterator[av.VideoFrame]:
    """Every frame. Rows point at frames by number, so losing one is an error."""
    seen = 0
    with open_container(source) as container:
        container.streams.video[0].codec_context.thread_type = "AUTO"
        try:
            for frame in progress(container.decode(video=0), description, total=count, unit="frame"):
                if (seen := seen + 1) > count:
                    break
                yield frame
        except av.FFmpegError:
            pass
    if seen != count:
        raise InputError(f"{source} is damaged: {seen} frames decode, not {count}. Copy or download it again.")


def _examine(
    source: Path, count: int, examined: set[int], finders: list[Finder], batch: int
) -> tuple[np.ndarray, dict[int, np.ndarray]]:
    """Each frame's shift from the one before, and the boxes in those that are examined, all in the upright picture."""
    shifts = np.zeros((count, 2))
    previous = None
    found: dict[int, np.ndarray] = {}
    waiting: dict[int, np.ndarray] = {}
    small, full = VideoReformatter(), VideoReformatter()
    for number, frame in enumerate(_decoded(source, count, f"Examining {source.name}")):
        turns = round(frame.rotation / 90)
        thumbnail = small.reformat(frame, cover.THUMBNAIL, cover.THUMBNAIL, "gray", interpolation="AREA").to_ndarray()
        current = cover.spectrum(np.rot90(thumbnail, turns))
        shifts[number], previous = 0 if previous is None else cover.shift(previous, current), current
        if number in examined:
            waiting[number] = np.rot90(full.reformat(frame, format="rgb24").to_ndarray(), turns).copy()
        if len(waiting) == batch or number == count - 1:
            results = [_detect_boxes(find, list(waiting.values())) for find in finders]
            found |= {index: np.concatenate(boxes) for index, *boxes in zip(waiting, *results, strict=True)}
            waiting = {}
    return shifts, found


def _detect_boxes(find: Finder, images: list[np.ndarray]) -> list[np.ndarray]:
    """Run a detector, check the format of its boxes, and drop those that cover no part of the image."""
    results = find(images)
    if results is None or len(results := list(results)) != len(images):
        raise InputError(f"detector must return a list with one array of boxes for each of the {len(images)} images.")
    visible_boxes = []
    for result in results:
        boxes = np.atleast_2d(np.asarray(result, float)) if np.size(result) else np.zeros((0, 4))
        if boxes.shape[1:] != (4,):
            raise InputError(f"detector returned boxes of shape {boxes.shape}, expected (box_count, 4).")
        is_valid = (np.abs(boxes - 0.5) < 1.5).all(axis=1) & (boxes[:, 2:] >= boxes[:, :2]).all(axis=1)
        if not is_valid.all():
            raise InputError(
                f"detector returned the box {boxes[is_valid.argmin()].round(3).tolist()}, expected left, top, right, "
                "bottom in fractions of the image, 0 to 1. Convert pixels, and boxes of x, y, width, height."
            )
        clipped = boxes.clip(0, 1)
        visible_boxes.append(boxes[(clipped[:, 2:] > clipped[:, :2]).all(axis=1)])
    return visible_boxes


def _write(source: Path, target: Path, plan: cover.Cover) -> list[float]:
    shares = []
    with av.open(str(target), "w", format="mp4") as output:
        for number, frame in enumerate(_decoded(source, len(plan.times), f"Blurring {source.name}")):
            turns = round(frame.rotation / 90)
            if not number:
                stream = _stream_like(output, frame, clock.rate(plan.times))
                codec = stream.codec_context
            frame = frame.reformat(codec.width, codec.height, codec.pix_fmt)
            frame.make_writable()  # the decoder builds later frames from this one
            shares.append(_blur(frame, plan.boxes(number), turns))
            frame.pict_type = av.video.frame.PictureType.NONE
            output.mux(stream.encode(frame))
        output.mux(stream.encode())
    return shares


def _stream_like(output: Any, frame: av.VideoFrame, rate: float) -> Any:
    # No B-frames: reordering would shift the stamps, and a key frame a second keeps seeking quick.
    stream = output.add_stream(
        "libx264", round(np.nan_to_num(rate)) or 30, {"crf": "18", "preset": "veryfast", "bf": "0", "g": "30"}
    )
    codec = stream.codec_context
    codec.width, codec.height = frame.width, frame.height
    codec.pix_fmt = "yuv444p" if frame.width % 2 or frame.height % 2 else "yuv420p"
    stream.time_base = codec.time_base = frame.time_base
    if frame.format.name in ("yuv420p", "yuv444p", "yuv420p10le"):
        for tag in ("colorspace", "color_range", "color_primaries", "color_trc"):
            setattr(codec, tag, getattr(frame, tag))
    if frame.rotation:
        stream.set_display_rotation(frame.rotation)
    return stream


def _blur(frame: Any, boxes: np.ndarray, turns: int) -> float:
    """Blur boxes of the upright picture in place, plane by plane, and return the share of pixels changed."""
    if not len(boxes):
        return 0.0
    boxes = boxes.clip(0, 1)
    count = min(CELLS, BOX_CELLS / max((boxes[:, 2:] - boxes[:, :2]).min(axis=1).max(), 1e-6))
    cells = np.ceil(count * np.array([frame.width, frame.height]) / max(frame.width, frame.height)).astype(int)
    for plane in frame.planes:
        pixels = np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)[: plane.height, : plane.width]
        coarse = Image.fromarray(pixels).resize(tuple(cells), Image.Resampling.BOX)
        smooth = np.asarray(coarse.resize((plane.width, plane.height), Image.Resampling.BILINEAR))
        mask = np.zeros(pixels.shape, bool)
        upright = np.rot90(mask, turns)
        edges = boxes * np.tile(upright.shape[::-1], 2)
        for left, top, right, bottom in np.hstack([np.floor(edges[:, :2]), np.ceil(edges[:, 2:])]).astype(int).tolist():
            upright[top:bottom, left:right] = True
        np.copyto(pixels, smooth, where=mask)
    return np.count_nonzero(mask) / mask.size
