"""Videos of clips, made when wanted by replaying their actions from the same reset."""

import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any, Self

import gymnasium as gym
import numpy as np
from PIL import Image

from rba_gym.arrays import Array
from rba_gym.data.clips import Clip
from rba_gym.data.environments import EnvSource, opened_env
from rba_gym.data.layout import Layout

_MAX_FRAMES, _MAX_FPS, _SIDE = 150, 25, 512


class Camera:
    """Films clips of one environment. Use it in a `with` block, on one thread.

    Attributes:
        problem: why the last clip got no video.
    """

    def __init__(self, env: EnvSource | None) -> None:
        self._source, self._stack = env, ExitStack()
        self._env: gym.Env[Any, Any] | None = None
        self.problem = "Give the environment (--env) to replay clips in."

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def film(self, clip: Clip, earlier: Sequence[Clip] = ()) -> bytes | None:
        """An animated WebP, or None if the clip cannot be replayed exactly or drawn.

        Args:
            earlier: for a window, those before it in its episode.
        """
        if self._source is None:
            return None
        if clip.seed is None or clip.actions is None or sum(map(len, earlier)) != clip.start:
            self.problem = "Replaying needs the actions and the seed that `collect` records."
            return None
        try:
            env = self._opened(self._source)
            fps = env.metadata.get("render_fps") or _MAX_FPS
            stride = max(-(-len(clip) // _MAX_FRAMES), int(np.ceil(fps / _MAX_FPS)))
            frames = list(_replay(env, clip, earlier, stride))
        except _Diverged:
            self.problem = "The environment does not repeat this clip from its seed and actions."
            return None
        except Exception as error:  # Renderers fail in their own ways, and all mean "no video".
            hint = " Without a screen, try MUJOCO_GL=egl." if "GL" in repr(error) else ""
            self.problem = f"It cannot draw ({error}).{hint}"
            self._source = None
            return None
        return _animation(frames, stride / fps)

    def _opened(self, source: EnvSource) -> gym.Env[Any, Any]:
        if self._env is None:
            env = self._stack.enter_context(opened_env(source))
            if env.render_mode != "rgb_array":
                if env.spec is None or "rgb_array" not in env.metadata.get("render_modes", ()):
                    raise ValueError("it was not made with render_mode='rgb_array'")
                env = self._stack.enter_context(gym.make(env.spec, render_mode="rgb_array"))
            self._env = env
        return self._env


def own_frames(clip: Clip, layout: Layout) -> bytes | None:
    """An animated WebP of the observations, if they hold an image."""
    for field, part in zip(layout.fields, layout.split(clip.observations), strict=True):
        if field.is_image:
            frames = field.channels_last(part[:: -(-len(part) // _MAX_FRAMES)])
            return _animation(
                frames[..., -3:] if frames.shape[-1] % 3 == 0 else frames[..., -1], 0.1
            )
    return None


def _animation(frames: Iterable[Array], seconds_each: float) -> bytes:
    images = [Image.fromarray(frame) for frame in frames]
    for image in images:
        image.thumbnail((_SIDE, _SIDE))
    options: Any = {"duration": 1000 * seconds_each, "loop": 0, "method": 0, "quality": 70}
    images[0].save(file := io.BytesIO(), "WEBP", save_all=True, append_images=images[1:], **options)
    return file.getvalue()


class _Diverged(Exception):
    pass


def _replay(
    env: gym.Env[Any, Any], clip: Clip, earlier: Sequence[Clip], stride: int
) -> Iterator[Array]:
    moves, states = Layout.of_space(env.action_space), Layout.of_space(env.observation_space)

    def actions(part: Clip) -> Iterator[Any]:
        return map(moves.join, zip(*moves.split(part.actions), strict=True))

    observation, _ = env.reset(seed=clip.seed)
    for part in earlier:
        for action in actions(part):
            env.step(action)
    yield np.array(env.render())
    for step, action in enumerate(actions(clip), 1):
        observation, *_ = env.step(action)
        if step % stride == 0 or step == len(clip):
            yield np.array(env.render())
    recorded = states.join([part[-1] for part in states.split(clip.observations)])
    if not np.allclose(states.flatten(observation, 1), states.flatten(recorded, 1), atol=1e-4):
        raise _Diverged
