"""Watching a policy play, in a window or as a video."""

import inspect
import warnings
from collections.abc import Iterator
from contextlib import closing
from itertools import starmap
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv
from numpy.typing import NDArray
from PIL import Image

from marl_baselines.envs.adapters import Adapter
from marl_baselines.envs.episodes import LONGEST_EPISODE, play
from marl_baselines.envs.task import Task
from marl_baselines.envs.vectors import blaming_the_env
from marl_baselines.errors import EnvError, UserError, require_extra
from marl_baselines.policies.policy import Policy
from marl_baselines.runs.files import replacing
from marl_baselines.runs.folder import StrPath
from marl_baselines.seeding import derive

MOST_EPISODES = 1_000
MOST_GIF_PIXELS = 2**30  # Pillow keeps every frame until the end, at a byte a pixel
DEFAULT_FPS = 10


def watch(
    policy: Policy,
    *,
    video: StrPath | None = None,
    episodes: int = 3,
    steps: int | None = None,
    every: int = 1,
) -> list[float]:
    """Show episodes in a window, or write them to a `.gif` or `.mp4`. Returns their returns.

    Each is cut after `steps`, by default the run's `eval_length`. One frame in `every` is shown.
    """
    return policy.layout.total(watched(policy, video, episodes, steps, every)).tolist()  # type: ignore[no-any-return]


def watched(
    policy: Policy, video: StrPath | None, episodes: int, steps: int | None, every: int
) -> NDArray[np.float64]:
    """Do as `watch` does, and return each agent's returns [episodes, N]."""
    steps = policy.run.config.eval_length if steps is None else steps
    counts = {"episodes": (episodes, MOST_EPISODES), "every": (every, LONGEST_EPISODE)}
    for name, (count, most) in (counts | {"steps": (steps, LONGEST_EPISODE)}).items():
        if count is not None and not 1 <= count <= most:
            raise UserError(f"{name} must be from 1 to {most:,}, got {count}")
    path = None if video is None else Path(video)
    if path is not None and path.suffix.lower() not in _WRITERS:
        raise UserError(f"a video is a .gif or an .mp4 file, got {path}")
    returns: list[Any] = []
    adapter = _drawing(policy.task, mode := "rgb_array" if path else "human")

    def frames() -> Iterator[Any]:
        for seed in derive(policy.run.seed, "watching", episodes):
            returns.append(None)
            policy.reset()
            for step, returns[-1] in enumerate(play(adapter, policy.choose, seed, steps)):
                if step % every == 0:
                    yield _rendered(adapter.env, mode)

    try:
        with closing(adapter):
            if path is None:
                any(shown is False for shown in frames())  # False: the window was closed
            else:
                with replacing(path) as draft:
                    fps = getattr(adapter.env, "metadata", {}).get("render_fps") or DEFAULT_FPS
                    _WRITERS[path.suffix.lower()](draft, frames(), fps)
    except EnvError as error:
        hint = "" if path else "; --video FILE.gif may need no display"
        raise UserError(f"cannot draw {policy.task.name}: {error}{hint}") from error.__cause__
    return np.array(returns)


def _rendered(env: Any, mode: str) -> Any:
    with blaming_the_env():
        # Those written for Gym, such as rware, take the mode here and ignore `render_mode`.
        asked = inspect.signature(env.unwrapped.render).parameters.get("mode")
        is_old = asked is not None and isinstance(asked.default, str)
        frame = env.unwrapped.render(mode=mode) if is_old else env.render()
        if mode == "human":
            return frame
        frame = frame[0] if isinstance(env, VectorEnv) and isinstance(frame, tuple) else frame
        if (pixels := np.asarray(frame)).dtype != np.uint8 or pixels.shape[2:] not in ((3,), (4,)):
            raise UserError(f"its render() must give bytes [height, width, 3], got {frame!r:.100}")
        return pixels[..., :3]


def _drawing(task: Task, mode: str) -> Adapter:
    try:
        with warnings.catch_warnings(action="ignore"):  # Gymnasium's say the same
            return task.single(render_mode=mode)
    except UserError as error:
        raise UserError(f"to be watched, an env must take render_mode={mode!r}; {error}") from None


def write_gif(path: Path, frames: Iterator[Any], fps: float) -> None:
    def image(count: int, frame: Any) -> Image.Image:
        if count * frame.shape[0] * frame.shape[1] > MOST_GIF_PIXELS:
            raise UserError(
                f"{count:,} such frames are too many for a GIF; write an .mp4, or raise --every"
            )
        return Image.fromarray(frame).quantize(method=Image.Quantize.FASTOCTREE)  # 7 times as fast

    images = starmap(image, enumerate(frames, 1))
    next(images).save(path, save_all=True, append_images=images, duration=1000 / fps, loop=0)


def _write_mp4(path: Path, frames: Iterator[Any], fps: float) -> None:
    require_extra("imageio_ffmpeg", "video")
    import imageio.v2 as imageio

    with imageio.get_writer(path, fps=fps, macro_block_size=2) as writer:
        for frame in frames:  # players need even sides
            sides = [(0, frame.shape[0] % 2), (0, frame.shape[1] % 2), (0, 0)]
            writer.append_data(np.pad(frame, sides, "edge"))


_WRITERS = {".gif": write_gif, ".mp4": _write_mp4}
