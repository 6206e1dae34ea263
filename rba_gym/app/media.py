"""What the page shows of a clip: a video if it can be replayed, and traces if not."""

from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache

import numpy as np

from rba_gym.data.clips import Clip, Clips
from rba_gym.data.collection import EnvSource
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
        self._started = lru_cache(_KEPT)(self._start)

    @property
    def problem(self) -> str:
        return self._camera.problem

    def add(self, clips: Iterable[Clip], like: Clips) -> None:
        """Allow these clips to be shown. The first `like` fixes the scales of all traces."""
        if self._layout is None:
            self._layout, some = like.observation_layout, like[:: -(-len(like) // _SAMPLED)]
            flat = (self._layout.flatten(c.observations, len(c) + 1) for c in some)
            ends = np.array([[x.min(axis=0), x.max(axis=0)] for x in flat], float)
            self._bounds = np.array([ends[:, 0].min(axis=0), ends[:, 1].max(axis=0)])
            self._longest = max(map(len, like))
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
        windows = sorted(self._episodes[clip.episode or clip.id].items())
        earlier = [window for start, window in windows if start < clip.start]
        if video := self._camera.film(clip, earlier) or own_frames(clip, self._layout):
            return video, "image/webp"
        longest = max(self._longest, len(clip))
        return draw_traces(clip, self._layout, self._bounds, longest), "image/svg+xml"
