import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlbench.analysis.aggregates import pool, sample_efficiency
from rlbench.analysis.bootstrap import measure
from rlbench.analysis.cells import score_grid
from rlbench.analysis.flips import _swapped, flips
from rlbench.analysis.references import References
from rlbench.errors import UserError
from rlbench.plan.suites import suites
from rlbench.store.record import Status
from rlbench.store.versions import versions
from tests.runs import add_cell, add_run

DIAMOND = Path(__file__).parents[3] / "shared/samples/score_matrix/results/data/DIAMOND.json"


@pytest.fixture
def references(tmp_path):
    def read(text="env_id,low,high\nA,0,10\nB,-200,-100\n"):
        (tmp_path / "own.csv").write_bytes(text.encode())
        return References(tmp_path / "own.csv")

    return read


def grid(store):
    return score_grid(store, versions(store.runs()))


def test_a_label_with_a_missing_or_diverged_cell_enters_no_aggregate(store, references):
    for label in ("sac", "td3", "ddpg"):
        add_cell(store, label, "A", [5, 10])
    add_cell(store, "sac", "B", [-150, -200])
    add_cell(store, "ddpg", "B", [-100])
    add_run(store, "ddpg", "B", seed=2, status=Status.DIVERGED)
    add_cell(store, "td3", "A", [1], steps=9000)
    pooled = pool(grid(store), references())
    assert np.array(pooled.scores("sac")).tolist() == [[0.5, 1], [0.5, 0]]
    assert pooled.left_out == {"ddpg": "diverged on B (1k)", "td3": "no score on B (1k)"}


def test_raw_returns_are_never_combined(store):
    add_cell(store, env_id="Maze-v0")
    add_cell(store, env_args={"sutton_barto_reward": True})
    with pytest.raises(UserError, match=r"CartPole-v1\[sutton.*Maze-v0.*--references"):
        pool(grid(store), References())


def test_sample_efficiency_follows_the_normalised_curves(store, references):
    for seed in (1, 2):
        add_run(store, "ppo", "A", seed, [0, 10], wall_time=2.0)
        add_run(store, "ppo", "B", seed, [-200, -150], wall_time=4.0)
    pooled = pool(grid(store), references())
    x, found = sample_efficiency(store, pooled, "ppo", name="mean", points=3)
    assert (x.tolist(), found.value.tolist()) == ([500, 750, 1000], [0, 0.375, 0.75])
    # A has ended at 1 by the time that B has its first point.
    x, found = sample_efficiency(store, pooled, "ppo", x="time", name="mean", points=2)
    assert (x.tolist(), found.high.tolist()) == ([2, 4], [0.5, 0.75])


def test_a_ranking_that_depends_on_the_rule_is_found(store, references):
    for env, low in (("A", 0), ("B", -200)):
        add_run(store, "steady", env, returns=[low + 5], evaluations={1000: low + 5})
        add_run(store, "greedy", env, returns=[low + 4], evaluations={1000: low + 9})
    assert [str(flip) for flip in flips(store, grid(store), references())] == [
        f"{where}, steady is ahead of greedy by last100, but behind it by final-eval."
        for where in ("On A (1k)", "On B (1k)", "By IQM")
    ]


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), max_size=6))
def test_only_a_strict_reversal_is_a_flip(scores):
    first, second = ({str(i): pair[side] for i, pair in enumerate(scores)} for side in (0, 1))
    reversals = {
        (a, b) for a in first for b in first if first[a] > first[b] and second[a] < second[b]
    }
    assert _swapped(first, second) in (reversals or {None})


@pytest.mark.parametrize("env", ["UpNDownNoFrameskip-v4", "ALE/UpNDown-v5", "up_n_down", "UpNDown"])
def test_atari_games_are_found_under_any_id(env):
    assert References().find(env).normalise(11693.2) == 1
    assert References().find(env, "length") is None


def test_the_classic_box2d_and_mujoco_suites_have_references():
    for name in {"classic", "classic-continuous", "box2d", "mujoco"} & suites().keys():
        assert all(
            r.low < r.high and r.source for r in References().require(suites()[name].envs).values()
        )


@pytest.mark.skipif(not DIAMOND.exists(), reason="needs the samples")
def test_human_normalised_scores_of_a_published_matrix():
    games = json.loads(DIAMOND.read_text())
    scores = [References().find(game).normalise(np.array(runs)) for game, runs in games.items()]
    found = [measure(scores, name) for name in ("mean", "iqm", "median")]
    assert found == pytest.approx([1.459024, 0.640787, 0.373414], abs=1e-6)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffEnv_ID;Low;High\r\nA;0;10\r\n;;\r\n",
        "My references\n\nhigh\tenv id\tlow\n10\t A \t0",
        'game, random, human\n"a", 0, 1e1\n',
    ],
)
def test_a_file_as_people_save_it_reads_the_same(references, text):
    assert references(text).find("A").normalise(5.0) == 0.5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("A,0,10", "no header"),
        ("env_id,low,high\nA,3,3", "line 2.*different numbers"),
        ("env_id,low,high\nA,nan,3", "line 2"),
        ("env_id;low;high\nA;0,5;3", "line 2.*'0,5'"),
        ("env_id,low,high\nA,0,1,000", "line 2 has more cells"),
        ("env_id,low,high\nA,0,1\nA,0,2", "line 3: A is listed twice"),
    ],
)
def test_a_doubtful_file_is_refused(references, text, message):
    with pytest.raises(UserError, match=message):
        references(text)
