import os
from ctypes.util import find_library

import pytest

import rlbench
from rlbench.store.folder import POLICY, VIDEO, Store
from rlbench.workflows.policies import policy_files
from tests.runs import add_run

LEAPING = """
import gymnasium
from gymnasium.envs.mujoco.ant_v5 import AntEnv

class Leaping(AntEnv):
    def step(self, action):
        self.data.qpos[0] += 10
        return super().step(action)

gymnasium.register("Leaping-v0", Leaping, max_episode_steps=2)
"""


def test_versions_and_thresholds_are_told_apart(tmp_path):
    store = Store(tmp_path)
    kinds = ({"fingerprint": "0ld", "requested": "2020"}, {}, {"stop_at": 5.0})
    old, full, stopped = (add_run(store, **kind) for kind in kinds)
    for run in (old, full, stopped):
        store.path(run, POLICY).touch()
    assert policy_files(None, tmp_path, None, None, None, None) == {
        store.path(full, POLICY): "ppo",
        store.path(old, POLICY): "ppo@0ld",
        store.path(stopped, POLICY): "ppo",
    }
    with pytest.raises(rlbench.UserError, match="Choose one") as refusal:
        rlbench.load_policy("ppo", results=tmp_path)
    assert f"(1k, to reach 5): {store.folder(stopped)}" in str(refusal.value)


@pytest.mark.skipif(not find_library("EGL"), reason="It needs libEGL.")
def test_a_mujoco_video_shows_the_first_episode_of_the_final_evaluation(cli, store, tmp_path):
    import av

    cli("run", "random", "--envs", "Hopper-v5", "--steps", 100, "--seeds", 1)
    shown = cli("watch", "random", "--video", "play.mp4").stdout
    first = rlbench.load(store.root).evaluations.iloc[0]
    assert f"return {first['return']:g} in {first['length']} steps" in shown
    with av.open(tmp_path / "play.mp4") as video:
        pictures = [frame.to_ndarray(format="rgb24") for frame in video.decode()]
    assert len(pictures) == first["length"] + 1
    assert (pictures[0] != pictures[-1]).any()


@pytest.mark.skipif(not find_library("EGL"), reason="It needs libEGL.")
@pytest.mark.parametrize(("view", "follows"), [([], True), (["--env-set", "camera_id=-1"], False)])
def test_the_camera_follows_a_robot_unless_told_otherwise(cli, store, tmp_path, view, follows):
    import av

    (tmp_path / "leaping.py").write_text(LEAPING)
    options = ["--steps", 10, "--seeds", 1, "--eval-episodes", 1, "--capture-video", *view]
    cli("run", "random", "--envs", "leaping:Leaping-v0", *options)
    (path,) = store.root.rglob(VIDEO)
    with av.open(path) as video:
        pictures = [frame.to_ndarray(format="rgb24").astype(int) for frame in video.decode()]
    # Only the ant is orange.
    in_view = [(one[..., 0] - one[..., 2] > 40).mean() > 0.005 for one in pictures]
    assert in_view == [True, follows, follows]


def test_whoever_may_read_a_run_may_read_its_policy(cli, store):
    before = os.umask(0o002)
    try:
        cli("run", "random", "--envs", "CartPole-v1", "--steps", 100, "--seeds", 1)
    finally:
        os.umask(before)
    (policy,) = store.root.rglob(POLICY)
    assert {path.stat().st_mode & 0o777 for path in policy.parent.glob("[!.]*")} == {0o664}
