"""Shows a policy at play, in a file or in a window."""

import os
import sys
from pathlib import Path
from typing import Any

import numpy as np

from rlbench.envs.instance import Episode
from rlbench.training.policy import Policy

LONGEST_VIDEO = 2000
"""Frames for each episode."""
USUAL_FPS = 30
VIEW_ARGUMENTS = {"render_mode", "camera_name", "camera_id", "default_camera_config"}
"""With one of these the user has chosen the view, and the policy may see it."""


def has_display() -> bool:
    return sys.platform != "linux" or bool({"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys())


def render_offscreen() -> None:
    """Call it before MuJoCo or pygame is imported."""
    os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
    if not has_display():
        os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
        os.environ.setdefault("MUJOCO_GL", "egl")


def write_video(
    policy: Policy, path: Path, episodes: int = 1, seed: int | None = None, fps: int | None = None
) -> list[Episode]:
    import av

    with av.open(path, "w", format="mp4", options={"movflags": "faststart"}) as video:
        frames = 0

        def capture(env: Any) -> bool:
            nonlocal frames
            if not (frames or "render_mode" in policy.task.env_args):  # The policy may see them.
                _plain_pictures(env.unwrapped)
            _follow_robot(env.unwrapped, policy)
            picture = np.asarray(env.render(), np.uint8)
            height, width = (size // 2 * 2 for size in picture.shape[:2])  # H.264 needs even sizes.
            if not frames:
                rate = fps or round(env.metadata.get("render_fps") or USUAL_FPS)
                options = {"crf": "30", "preset": "veryfast"}
                video.add_stream("libx264", rate, options, width=width, height=height)
            frame = av.VideoFrame.from_ndarray(picture[:height, :width].copy())
            video.mux(video.streams.video[0].encode(frame))
            frames += 1
            return frames % LONGEST_VIDEO > 0

        played = policy.evaluate(episodes, seed, "rgb_array", capture)
        video.mux(video.streams.video[0].encode())
    return played


def _plain_pictures(env: Any) -> None:
    """MuJoCo's shadows and smooth edges take seven times as long as the rest, without a GPU."""
    model: Any = getattr(env, "model", None)
    if hasattr(model, "light_castshadow"):
        model.light_castshadow[:] = model.vis.quality.offsamples = 0


def _follow_robot(env: Any, policy: Policy) -> None:
    """Gymnasium's default camera for MuJoCo stands still, and a good policy soon leaves it."""
    if hasattr(env, "mujoco_renderer") and VIEW_ARGUMENTS.isdisjoint(policy.task.env_args):
        for index in range(env.model.ncam):
            if env.model.camera(index).name == "track":
                env.mujoco_renderer.camera_id = index


def show(policy: Policy, episodes: int, seed: int | None, fps: int | None) -> list[Episode]:
    """Plays in a window until the episodes end. Closing the window interrupts."""
    import pygame

    clock = pygame.time.Clock()

    def draw(env: Any) -> bool:
        _follow_robot(env.unwrapped, policy)
        picture = pygame.surfarray.make_surface(np.asarray(env.render()).swapaxes(0, 1))
        window = pygame.display.get_surface() or pygame.display.set_mode(picture.get_size())
        window.blit(picture, (0, 0))
        pygame.display.flip()
        if pygame.event.get(pygame.QUIT):
            raise KeyboardInterrupt
        clock.tick(fps or env.metadata.get("render_fps") or USUAL_FPS)
        return True

    pygame.display.init()
    pygame.display.set_caption(policy.task.env_id)
    return policy.evaluate(episodes, seed, "rgb_array", draw)
