"""Dealing runs into jobs, and `--dry-run`."""

import re
from dataclasses import replace
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from rlbench.plan.programs import program_group
from rlbench.schedule.jobs import Options
from rlbench.schedule.stacks import deal
from tests.runs import make_run
from tests.schedule.helpers import PPO, write_algorithm

OPTIONS = Options(Path("results"))


def group(label, seeds, **fields):
    return replace(program_group([make_run(label, seed=s) for s in range(seeds)]), **fields)


@given(
    st.lists(st.tuples(st.integers(0, 90), st.booleans(), st.booleans()), max_size=4),
    st.integers(1, 8),
    st.none() | st.integers(1, 20),
)
def test_each_run_is_dealt_once_and_only_with_its_own_kind(kinds, workers, size):
    groups = [
        group(f"g{index}", seeds, stackable=stackable, pausable=pausable)
        for index, (seeds, stackable, pausable) in enumerate(kinds)
    ]
    jobs = deal(groups, OPTIONS, workers, size)
    dealt = sorted(run.id for job in jobs for run in job.group.runs)
    assert dealt == sorted(run.id for one in groups for run in one.runs)
    for job in jobs:
        assert len({run.label for run in job.group.runs}) == 1
        assert len(job.group.runs) <= (size or (16 if job.group.stackable else 1))
        assert job.group.pausable or job.pause_at is None


def test_the_last_stacks_are_small_so_that_workers_end_together():
    groups = [group(name, 50, stackable=True, pausable=True) for name in "abc"]
    sizes = [len(job.group.runs) for job in deal(groups, OPTIONS, 2, None)]
    loads = [0, 0]
    for size in sizes:
        loads[loads.index(min(loads))] += size
    assert sizes[0] == 16
    assert loads == [75, 75]


def test_a_gpu_takes_as_many_seeds_as_fit():
    seeds = group("sac", 100, stackable=True, memory=10**8)
    jobs = deal([seeds], replace(OPTIONS, device="cuda"), 1, None, 10**10)
    assert [len(job.group.runs) for job in jobs] == [60, 40]  # 60% of 10 GB, at 0.1 GB a run.


def test_a_dry_run_shows_what_is_missing_and_writes_nothing(train, store):
    train("ppo", "CartPole-v1", seeds=1, steps=1280, set=PPO, label="p")
    before = sorted(store.root.rglob("*"))
    options = {"seeds": 8, "steps": 1280, "set": PPO, "label": "p", "stack_size": 3}
    shown = repr(train("ppo", "CartPole-v1", dry_run=True, **options))
    assert "seeds 1-8: 7 to train in 2 stacks of 3 and 1 stack of 1; " in shown
    assert "7 of 8 runs would train." in shown
    assert re.search(r"Memory: up to 5\d0 MB a worker", shown)
    assert sorted(store.root.rglob("*")) == before


def test_a_dry_run_times_what_has_never_run(train, tmp_path):
    burn = "end = time.process_time() + 0.02\n        while time.process_time() < end: pass"
    shown = repr(train(write_algorithm(tmp_path, burn), "CartPole-v1", steps="30k", dry_run=True))
    minutes = float(re.search(r"Time on 1 worker: about (\d+) min", shown)[1])
    assert 30 <= minutes <= 40  # 3 runs of 30,000 steps, at 0.02 s and a little more.
