import json
from dataclasses import replace

import pytest

from rlbench.analysis.scoring import Scoring
from rlbench.errors import UserError
from rlbench.store.folder import CHECKPOINT, LOG, POLICY, SOURCE, VIDEO, Store
from rlbench.store.record import Status
from rlbench.store.selection import Selection
from rlbench.workflows.publish import publish
from rlbench.workflows.table import table
from tests.runs import add_cell, add_run, make_run


@pytest.fixture
def public(tmp_path):
    return Store(tmp_path / "reports/runs")


def files(store):
    return {path: path.stat().st_mtime_ns for path in store.root.rglob("*") if path.is_file()}


def test_the_command_copies_results_and_one_video_and_then_nothing(store, public, cli):
    for run in add_cell(store):
        for name in (POLICY, CHECKPOINT, LOG, VIDEO):
            store.path(run, name).write_text("large")
    assert "3 added" in cli("publish").stdout
    before = files(public)
    kept = ["episodes.parquet", "evaluations.parquet", "metrics.parquet", "run.json"]
    assert sorted(path.name for path in before) == [*sorted(kept * 3), VIDEO]
    assert "3 unchanged" in publish(store, Selection(), public.root)
    publish(store, Selection(seeds=(2, 3)), public.root)
    assert files(public) == before


def test_the_published_table_has_the_same_gaps(store, public):
    add_cell(store)
    add_run(store, seed=4, status=Status.DIVERGED)
    store.save(make_run(seed=5, status=Status.QUEUED))
    store.save(make_run(seed=6, status=Status.RUNNING))
    publish(store, Selection(), public.root)
    assert "(3 of 6) †" in table(public, Selection(), Scoring())
    assert table(public, Selection(), Scoring()) == table(store, Selection(), Scoring())


@pytest.mark.parametrize(
    ("chosen", "count"),
    [
        (Selection(seeds=(1, 2)), "(2 of 3) †"),
        (Selection(cells=(("ppo", "CartPole-v1", 1000, (1, 2, 9)),)), "(2 of 4) †"),
    ],
)
def test_a_choice_of_seeds_hides_no_broken_or_planned_one(store, public, chosen, count):
    add_cell(store)
    add_run(store, seed=4, status=Status.DIVERGED)
    publish(store, chosen, public.root)
    assert count in table(public, Selection(), Scoring())


def test_nothing_private_is_published(store, public):
    run = add_run(
        store,
        "ppo[token=hunter2]",
        config={"token": "hunter2", "log": "/home/hunter2/log"},
        env_args={"api_key": "hunter2"},
        provenance={
            "command": "rlbench run /home/hunter2/a.py --set token=hunter2",
            "commit": "f" * 40,
        },
    )
    source = {"algorithm": "a.py", "files": {"a.py": 'API_KEY = "hunter2"\n'}}
    store.path(run, SOURCE).write_text(json.dumps(source))
    publish(store, Selection(), public.root)
    assert not any(b"hunter2" in path.read_bytes() + bytes(path) for path in files(public))
    [copy] = public.runs()
    assert (copy.summary, copy.provenance["commit"]) == (run.summary, "f" * 40)
    assert json.loads(public.path(copy, SOURCE).read_text())["files"].keys() == {"a.py"}


def test_cells_that_differ_only_in_a_private_value_do_not_overwrite_each_other(store, public):
    for token in "ab":
        add_run(store, env_args={"token": token})
    with pytest.raises(UserError, match="Two cells"):
        publish(store, Selection(), public.root)


def test_an_earlier_version_stays_until_it_is_replaced(store, public):
    add_run(store, fingerprint="old", requested="2020")
    add_run(store, "other")
    publish(store, Selection(), public.root)
    add_run(store, fingerprint="new")
    assert "ppo@old on CartPole-v1 (1k) stays" in publish(store, Selection(), public.root)
    assert len(public.runs()) == 3
    publish(store, Selection(labels=("ppo",)), public.root, supersede=True)
    assert [run.fingerprint for run in public.runs()] == ["aaaaaaaaaaaa", "new"]


@pytest.mark.parametrize("state", [Status.FINISHED, Status.DIVERGED])
def test_a_published_outcome_is_not_lost_to_a_seed_that_is_queued_again(store, public, state):
    run = add_run(store, status=state)
    add_run(store, seed=2)
    publish(store, Selection(), public.root)
    store.save(replace(run, status=Status.QUEUED))
    publish(store, Selection(), public.root)
    assert public.find(run).status == state


def test_a_store_cannot_be_published_into_itself(store):
    add_run(store)
    with pytest.raises(UserError, match="another folder"):
        publish(store, Selection(), store.root)
