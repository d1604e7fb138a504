import re
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest

from rlbench.errors import UserError
from rlbench.locations import BENCHMARK
from rlbench.plan.definitions import expand
from rlbench.plan.planner import plan
from rlbench.schedule.dispatch import Dispatcher
from rlbench.schedule.local import LocalExecutor
from rlbench.store.folder import CHECKPOINT, Store
from rlbench.workflows.run import run
from rlbench.workflows.tune import tune

pytest.importorskip("optuna")
from rlbench.tuning.search import Search
from rlbench.tuning.space import read_space

# The return of this bandit-like task is the setting `skill`, so the best trial is known.
ALGORITHM = """
from dataclasses import dataclass
import gymnasium, torch
from rlbench.training import Rollout

@dataclass(frozen=True)
class Config:
    skill: float = 0.0
    mood: str = "calm"

    def __post_init__(self):
        if self.mood == "invalid":
            raise ValueError("That mood is invalid")

class Steady(torch.nn.Module):
    def __init__(self, skill):
        super().__init__()
        self.skill = skill

    def greedy(self, seen):
        return seen * 0 + self.skill

def train(config, stack):
    envs = stack.make_envs(1)
    stack.policy = Steady(float("nan") if config.mood == "diverging" else config.skill)
    rollout = Rollout(stack, envs, 4, stack.policy.greedy)
    for progress in stack.iterations(4):
        rollout.collect()
        if config.mood == "raising" and progress > 0.7:
            raise RuntimeError("Late trouble")
        yield {}
"""
ENV = """
import gymnasium, numpy as np

class Echo(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(1, np.float32), {}

    def step(self, action):
        reward = float(action[0]) + self.np_random.normal(0, 0.001)
        return np.zeros(1, np.float32), reward, True, False, {}

gymnasium.register("Echo-v0", Echo)
"""
RANGE = "skill = { low = -1, high = 1 }"


@pytest.fixture(scope="module")
def executor():
    with LocalExecutor(1) as shared:
        yield shared


@pytest.fixture
def search(executor, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # One worker for all of these tests, since each new one takes a second to load.
    monkeypatch.setattr("rlbench.workflows.tune.LocalExecutor", lambda _: nullcontext(executor))
    Path("steady.py").write_text(ALGORITHM)
    Path("echo.py").write_text(ENV)

    def call(space=RANGE, **options):
        Path("space.toml").write_text(space)
        usual = {"space": "space.toml", "steps": 16, "seeds": 2, "eval_episodes": 1}
        return tune("steady.py", "echo:Echo-v0", **usual | options)

    return call


def winner(outcome):
    (won,) = outcome.winners.values()
    return won


def trial_lines(capsys):
    return re.findall(r"^Trial (\d+) of \d+ (.*)", capsys.readouterr().err, re.MULTILINE)


def test_the_best_trial_wins_and_the_rest_are_mostly_cut_short(search, capsys):
    outcome = search(trials=16)
    won, lines = winner(outcome), trial_lines(capsys)
    skills = [float(re.search(r"skill=([^\]]+)", line)[1]) for _, line in lines]
    assert skills[0] == 0 and won.settings["skill"] == max(skills) > 0.8
    assert won.pruned >= 4 and won.completed + won.pruned == 16
    (study,) = Path("results/.tuning").iterdir()
    tried = [one for one in Store(study).runs() if one.label == "trials"]
    assert any(one.steps_taken == 8 for one in tried) and not list(study.rglob(CHECKPOINT))
    assert {one.seed for one in tried}.isdisjoint(one.seed for one in outcome.runs)
    assert Store().runs() == []


def test_the_figure_is_the_one_that_the_preset_gives_on_unseen_seeds(cli, tmp_path):
    options = ["--envs", "CartPole-v1", "--steps", 1024, "--seeds", 2, "--workers", 2]
    done = cli("tune", "ppo", *options, "--trials", 4, "--set", "hidden=16", "--search-seeds", 2)
    preset, results = str(tmp_path / "ppo-tuned.toml"), tmp_path / "results"
    again = run(
        "ppo", "CartPole-v1", preset=preset, steps=1024, seeds=2, workers=1, results=results
    )
    untuned = run(
        "ppo", "CartPole-v1", set={"hidden": 16}, steps=1024, seeds=2, workers=1, results=results
    )
    figures = re.compile(r"[\d.]+ ± [\d.]+ \(2 of 2\)").findall
    assert figures(done.stdout) == [*figures(str(untuned)), *figures(str(again))] != []
    assert "never saw these seeds (1-2)" in done.stdout
    assert again.runs[0].config["hidden"] == [16]


def test_a_winner_that_is_worse_than_the_start_is_shown_to_be(search):
    outcome = search("skill = [-0.5, -0.25]")
    header, _, row, *_ = str(outcome).splitlines()
    assert re.search(r"starting settings \| +steady:steady-tuned", header)
    start, tuned = (float(mean) for mean in re.findall(r"(-?[\d.]+) ±", row))
    assert (start, tuned) == pytest.approx((0, -0.25), abs=0.01)
    assert re.search(r"\*\* \| +-0\.2", row)


def test_bad_combinations_are_bad_trials(search, capsys):
    moods = 'mood = ["invalid", "diverging", "raising", "calm"]\nskill = [0.5]'
    won = winner(search(moods, trials=30))
    assert won.settings["mood"] == "calm" and (won.bad, won.completed) == (3, 1)
    told = "".join(line for _, line in trial_lines(capsys))
    assert all(words in told for words in ("mood is invalid", "not finite", "Late trouble"))
    with pytest.raises(UserError, match=r"No trial .* mood is invalid"):
        search('mood = ["invalid"]')


def test_an_interrupted_search_ends_as_an_unbroken_one(search, capsys, monkeypatch):
    unbroken, expected = search(trials=12, results="unbroken"), trial_lines(capsys)
    rounds, real = iter(range(1000)), Dispatcher.run

    def interrupted(self, jobs):
        ended = real(self, jobs)
        if next(rounds) in (0, 2, 7, 15):
            raise KeyboardInterrupt
        return ended

    monkeypatch.setattr(Dispatcher, "run", interrupted)
    for _ in range(4):
        with pytest.raises(KeyboardInterrupt):
            search(trials=12)
    search(trials=11)
    assert winner(search(trials=12)) == winner(unbroken) and trial_lines(capsys) == expected
    assert str(search(trials=12)) == str(unbroken) and not trial_lines(capsys)


def test_trials_of_one_round_are_judged_together(search, monkeypatch):
    """As on two workers, but the one that is loaded does all of the work."""
    real = Search.run
    monkeypatch.setattr(Search, "run", lambda self, n, _, *rest: real(self, n, 2, *rest))
    won = winner(search("skill = [0.1, 0.2, 0.3, 0.4]"))
    # Four go halfway, two finish a seed, and one finishes them all.
    assert (won.settings, won.completed, won.pruned) == ({"skill": 0.4}, 1, 3)


def test_without_pruning_every_trial_is_whole(search):
    won = winner(search(trials=5, prune=False, search_seeds=1, score="final-eval"))
    assert (won.completed, won.pruned) == (5, 0)


@pytest.mark.parametrize(
    "path", sorted((BENCHMARK / "spaces").glob("*.toml")), ids=lambda p: p.stem
)
def test_a_shipped_space_holds_the_defaults(path, executor):
    (group,) = plan(expand({"algorithm": path.stem, "envs": "CartPole-v1"}), executor.call)
    space = read_space(path, config := group.runs[0].config, {})
    assert space.around(config).keys() == space.distributions.keys()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"trials": 0}, "above 0"),
        ({"search_seeds": 0}, "1 to 100"),
        ({"seeds": [1_000_001]}, "search itself uses"),
        ({"output": "space.toml"}, "not from a search"),
        ({"output": "best.yaml"}, "only .toml"),
        ({"score": "lsat100"}, "Did you mean"),
        ({"set": {"skill": 1}}, "nothing to search"),
    ],
)
def test_bad_input_is_refused_before_anything_trains(search, options, words):
    with pytest.raises(UserError, match=words):
        search(**options)
    assert not Path("results").exists() and Path("space.toml").read_text() == RANGE


def test_an_algorithm_without_a_space_is_told_to_bring_one(search):
    with pytest.raises(UserError, match="--space"):
        tune("steady.py", "echo:Echo-v0", steps=16)


def test_a_missing_extra_gets_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    with pytest.raises(UserError, match=r"pip install \"rlbench-harness\[tune\]\""):
        tune("ppo", "CartPole-v1")
