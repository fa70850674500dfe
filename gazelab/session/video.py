"""Exact frames from one video file, in any order."""

import os
import threading
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Self

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from ..errors import InputError

CACHE_BYTES = 96 * 2**20  # of decoded frames for each open video: two seconds of 1024 x 1024
BACK_STEP = 30  # a request at most this many frames before the last one suggests that more will follow


class Index(NamedTuple):
    """What a file's packets say, read without decoding them."""

    times: np.ndarray  # of each frame, in seconds from the first
    numbers: dict[tuple[Any, Any], int]  # from a packet's place and stamp to its frame; negative if it is never shown
    key_frames: np.ndarray
    key_stamps: list[int]  # where to seek for each key frame


class Video:
    """One file's frames as RGB arrays, numbered in the order in which they are shown. Threads may share it.

    Frames are found by an index of the packets, never by a frame rate, so seeking is exact.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        self._index = _index(*_identity(self.path))
        self.times = self._index.times
        self._lock = threading.Lock()
        self._container: Any = None
        self._packets: Iterator[Any] = iter(())
        self._cache: dict[int, av.VideoFrame] = {}
        self._decoded: int | None = None  # the last frame that left the decoder, if it can go on from there
        self._skipped = -1  # no frame after this one was left undecoded
        self._asked = -1
        self._converter = VideoReformatter()

    def __len__(self) -> int:
        return len(self.times)

    def __iter__(self) -> Iterator[np.ndarray]:
        return map(self.frame, range(len(self)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._packets, self._cache, self._decoded = iter(()), {}, None
            if self._container is not None:
                self._container.close()
                self._container = None

    def frame(self, number: int) -> np.ndarray:
        """An upright (height, width, 3) array of bytes."""
        if not 0 <= number < len(self):
            raise InputError(
                f"{self.path} has no frame {number}: it holds 0 to {len(self) - 1}. Check that it is the right file "
                "and that it was copied whole."
            )
        with self._lock:
            if number not in self._cache:
                self._decode(number, keep_passed=0 < self._asked - number <= BACK_STEP)
            self._asked = number
            frame = self._cache[number]
            picture = self._converter.reformat(frame, format="rgb24").to_ndarray()
            if frame.format.name == "rgb24":  # nothing was converted, and the cache must not be shared
                picture = picture.copy()
            return np.ascontiguousarray(np.rot90(picture, round(frame.rotation / 90)))

    def _decode(self, wanted: int, keep_passed: bool) -> None:
        """Put a frame in the cache and, if the caller is stepping backwards, as many before it as fit."""
        key = max(0, int(np.searchsorted(self._index.key_frames, wanted, "right")) - 1)
        position, self._decoded = self._decoded, None
        if position is None or not self._index.key_frames[key] - 1 <= position < wanted or self._skipped >= wanted:
            self._packets, self._skipped = self._packets_from(key), -1
        codec = self._container.streams.video[0].codec_context
        first_kept = wanted - keep_passed * (CACHE_BYTES // max(1, codec.width * codec.height * 3 // 2))
        self._cache = {number: frame for number, frame in self._cache.items() if first_kept <= number < wanted}
        for packet in self._packets:
            # Frames on the way matter only if others are built from them.
            passing = packet.size and packet.pts < first_kept
            self._skipped = max(self._skipped, packet.pts) if passing else self._skipped
            codec.skip_frame = "NONREF" if passing else "DEFAULT"
            try:
                frames = packet.decode()
            except av.FFmpegError:
                continue  # a damaged packet costs only the frames that need it
            self._cache.update((frame.pts, frame) for frame in frames if frame.pts >= first_kept)
            if frames and frames[-1].pts >= wanted:
                self._decoded = frames[-1].pts
                break
        if wanted not in self._cache:
            raise InputError(f"Frame {wanted} of {self.path} is damaged. Copy or download the video again.")

    def _packets_from(self, key: int) -> Iterator[Any]:
        """The packets from a key frame on, each stamped with its frame's number, which the decoder hands through."""
        if self._container is None:
            self._container = open_container(self.path)
            self._container.streams.video[0].codec_context.thread_type = "AUTO"
        return _numbered_packets(self._container, self._index, key)


def _numbered_packets(container: Any, index: Index, key: int) -> Iterator[Any]:
    stream, started = container.streams.video[0], False
    try:
        container.seek(index.key_stamps[key], stream=stream)
        for packet in container.demux(stream):
            if packet.size:
                packet.pts = index.numbers.get((packet.pos, packet.pts), -1)
                started = started or (packet.is_keyframe and packet.pts == index.key_frames[key])
            if started:
                yield packet
    except av.FFmpegError:
        return


def shared_video(path: str | Path) -> Video:
    """A Video that stays open between calls. Only the last few used are kept."""
    return _shared(*_identity(Path(path)), os.getpid())


@lru_cache(maxsize=6)  # the parts of a quarter of an hour, so that a far seek need not open one
def _shared(path: Path, size: int, changed: int, process: int) -> Video:
    return Video(path)


def frame_count(path: str | Path) -> int:
    """The number of frames, or 0 if the file can't be read."""
    try:
        return len(Video(path))
    except InputError:
        return 0


def _identity(path: Path) -> tuple[Path, int, int]:
    if not path.is_file():
        raise InputError(f"The video {path} does not exist. Put it back, or give its new folder as videos=.")
    status = path.stat()
    return path.absolute(), status.st_size, status.st_mtime_ns


def open_container(path: Path) -> Any:
    # A playlist that poses as a video could otherwise make FFmpeg read other files or the network.
    allowed = {"protocol_whitelist": "file", "format_whitelist": "mov,matroska,avi"}
    try:
        container = av.open(f"file:{path}", options=allowed)
    except av.FFmpegError as error:
        raise InputError(f"{path} is damaged or not a video ({error.strerror}). Copy or download it again.") from None
    if not container.streams.video:
        container.close()
        raise InputError(f"{path} holds no pictures. Give a video file.")
    return container


@lru_cache(maxsize=16)
def _index(path: Path, size: int, changed: int) -> Index:
    packets = []
    with open_container(path) as container:
        stream = container.streams.video[0]
        tick = float(stream.time_base)
        try:
            for packet in container.demux(stream):
                if packet.size and not packet.is_corrupt:
                    packets.append((packet.pts, packet.pos, packet.dts, packet.is_keyframe, packet.is_discard))
        except av.FFmpegError:
            pass  # a file that is cut short keeps its first frames
    if any(stamp is None for stamp, *_ in packets):
        raise InputError(f"{path} has frames without time stamps. Convert it to MP4.")
    packets.sort(key=lambda packet: packet[0])
    shown = [stamp for stamp, *_, hidden in packets if not hidden]
    # Packets that an edit list trims from the start count up to -1.
    first = -next((row for row, (*_, hidden) in enumerate(packets) if not hidden), 0)
    keys = {
        number: stamp if decoding is None else min(stamp, decoding)
        for number, (stamp, _, decoding, is_key, _) in enumerate(packets, first)
        if is_key
    }
    if not shown or not keys:
        raise InputError(f"{path} holds no frame that can be decoded. Copy or download it again.")
    times = (np.array(shown) - shown[0]) * tick
    times.flags.writeable = False
    numbers = {(place, stamp): number for number, (stamp, place, *_) in enumerate(packets, first)}
    return Index(times, numbers, np.array(list(keys)), list(keys.values()))
