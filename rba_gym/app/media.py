"""What the page shows of a clip: a video if it can be replayed, and traces if not."""

from collections import defaultdict
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache

import numpy as np

from rba_gym.arrays import Array
from rba_gym.data.clips import Clip, Clips
from rba_gym.data.environments import EnvSource
from rba_gym.data.layout import Layout
from rba_gym.data.traces import draw_traces
from rba_gym.data.video import Camera, own_frames

_KEPT, _SAMPLED = 256, 300


class Media:
    """Makes each picture once, all on one thread, since a renderer belongs to its thread."""

    def __init__(self, env: EnvSource | None) -> None:
        self._camera, self._thread = Camera(env), ThreadPoolExecutor(1)
        self._clips: dict[str, Clip] = {}
        self._episodes: dict[str, dict[int, Clip]] = defaultdict(dict)
        self._layout: Layout | None = None
        self._bounds: list[Array] = []
        self._longest = 0
        self._started = lru_cache(_KEPT)(self._start)
        self._video = lru_cache(_KEPT)(self._film)  # These outlast a change of the traces' scales.

    @property
    def problem(self) -> str:
        return self._camera.problem

    def add(self, clips: Clips) -> None:
        """Allow these clips to be shown, and widen the common scales of traces to hold them."""
        self._layout, some = clips.observation_layout, clips[:: -(-len(clips) // _SAMPLED)]
        flat = (self._layout.flatten(clip.observations, len(clip) + 1) for clip in some)
        ends = np.vstack([*self._bounds, *([x.min(axis=0), x.max(axis=0)] for x in flat)]).astype(
            float
        )
        self._bounds = [ends.min(axis=0), ends.max(axis=0)]
        self._longest = max(self._longest, *map(len, clips))
        self._started.cache_clear()
        for clip in clips:
            self._clips[clip.id] = self._episodes[clip.episode or clip.id][clip.start] = clip

    def __contains__(self, clip_id: str) -> bool:
        return clip_id in self._clips

    def picture(self, clip_id: str) -> tuple[bytes, str]:
        """The content and its media type."""
        return self._started(clip_id).result()

    def close(self) -> None:
        self._thread.submit(self._camera.__exit__)
        self._thread.shutdown()

    def _start(self, clip_id: str) -> Future[tuple[bytes, str]]:
        return self._thread.submit(self._make, self._clips[clip_id])

    def _make(self, clip: Clip) -> tuple[bytes, str]:
        assert self._layout
        if video := self._video(clip):
            return video, "image/webp"
        traces = draw_traces(clip, self._layout, np.array(self._bounds), self._longest)
        return traces, "image/svg+xml"

    def _film(self, clip: Clip) -> bytes | None:
        assert self._layout
        windows = sorted(self._episodes[clip.episode or clip.id].items())
        earlier = [window for start, window in windows if start < clip.start]
        return self._camera.film(clip, earlier) or own_frames(clip, self._layout)
