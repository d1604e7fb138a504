import os
import pty
import subprocess
import sys
from dataclasses import replace
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlbench.store.folder import Store
from rlbench.store.record import BROKEN, Status
from rlbench.store.selection import Selection
from rlbench.store.versions import versions
from rlbench.workflows.clean import clean
from tests.runs import add_run, make_run

DONE, FAILED = Status.FINISHED, Status.FAILED


def add_version(store, number, *statuses, **fields):
    """A later `number` is a newer version."""
    marks = {"fingerprint": f"{number}" * 12, "requested": f"2025-01-0{number}"}
    return [
        store.save(make_run(seed=seed, status=status, **marks | fields))
        for seed, status in enumerate(statuses, 1)
    ]


def left(store):
    return sorted((int(run.fingerprint[0]), run.seed) for run in store.runs())


def test_superseded_runs_go_with_their_folders_and_only_when_carried_out(store):
    old = add_version(store, 1, DONE, Status.INTERRUPTED)
    add_version(store, 2, DONE, DONE)
    cleaning = clean(store, Selection())
    assert "ppo@111111111111" in str(cleaning) and "superseded" in str(cleaning)
    assert len(store.runs()) == 4
    assert cleaning.carry_out() == 2
    assert left(store) == [(2, 1), (2, 2)] and not store.folder(old[0]).exists()
    assert "Nothing to remove" in str(clean(store, Selection()))


@pytest.mark.parametrize("status", [*BROKEN, Status.QUEUED, Status.INTERRUPTED])
def test_a_newer_version_with_an_unfinished_seed_supersedes_nothing(store, status):
    add_version(store, 1, DONE)
    add_version(store, 2, DONE, status)
    cleaning = clean(store, Selection())
    assert "no newer version has finished all of its seeds" in str(cleaning)
    cleaning.carry_out()
    assert (1, 1) in left(store)


def test_removing_a_wholly_failed_version_says_that_the_label_goes_back(store):
    add_version(store, 1, DONE)
    add_version(store, 2, FAILED, Status.DIVERGED)
    cleaning = clean(store, Selection())
    assert "will mean the earlier version ppo@111111111111 again" in str(cleaning)
    cleaning.carry_out()
    assert left(store) == [(1, 1)]


def test_a_quick_try_does_not_replace_more_seeds_unless_they_are_named(store):
    add_version(store, 1, DONE, DONE, DONE)
    add_version(store, 2, DONE)
    for labels in ((), ("ppo",)):
        assert "more finished seeds" in str(cleaning := clean(store, Selection(labels=labels)))
        assert not cleaning.runs
    assert clean(store, Selection(labels=("ppo@111",))).carry_out() == 3


def test_imported_runs_are_not_superseded(store):
    add_version(store, 1, DONE, origin="sb3_monitor")
    add_version(store, 2, DONE, origin="sb3_monitor")
    assert not clean(store, Selection()).runs


def test_a_removed_seed_says_how_the_count_changes(store):
    add_version(store, 1, DONE, FAILED, DONE, Status.TIMED_OUT)
    assert "goes from 2 of 4 to 2 of 2" in str(clean(store, Selection()))
    assert "goes from 2 of 4 to 2 of 3" in str(clean(store, Selection(seeds=(2,))))


def test_a_diverged_seed_beside_finished_ones_is_a_result(store):
    add_version(store, 1, DONE, Status.DIVERGED)
    assert not clean(store, Selection()).runs and "--diverged" in str(clean(store, Selection()))
    assert "from 1 of 2 to 1 of 1" in str(cleaning := clean(store, Selection(), diverged=True))
    assert cleaning.carry_out() == 1


def test_a_bare_label_covers_its_older_versions_and_no_other_label(store):
    for label in ("ppo", "dqn"):
        add_version(store, 1, DONE, label=label)
        add_version(store, 2, DONE, label=label)
    (run,) = clean(store, Selection(labels=("ppo",))).runs
    assert (run.label, run.fingerprint[0]) == ("ppo", "1")


def test_a_running_version_is_left_alone(store):
    _, running = add_version(store, 1, DONE, Status.RUNNING)
    add_version(store, 2, DONE, DONE)
    claim = store.claim(running)
    assert not clean(store, Selection()).runs
    claim.release()
    assert clean(store, Selection()).carry_out() == 2


def test_what_changes_while_the_user_decides_stays(store):
    taken, retried, _, later = add_version(store, 1, FAILED, FAILED, FAILED, Status.QUEUED)
    cleaning = clean(store, Selection())
    claim = store.claim(taken)
    store.save(replace(retried, status=DONE))
    store.save(replace(later, status=FAILED))
    assert cleaning.carry_out() == 1
    claim.release()
    assert left(store) == [(1, 1), (1, 2), (1, 4)]


@given(st.lists(st.lists(st.sampled_from(Status), min_size=1, max_size=3), min_size=1, max_size=3))
def test_the_most_finished_seeds_that_any_version_has_never_falls(history):
    def most(store):
        counts = (
            sum(r.status in ("finished", "stopped") for r in v.runs) for v in versions(store.runs())
        )
        return max(counts, default=0)

    with TemporaryDirectory() as folder:
        store = Store(folder)
        for number, statuses in enumerate(history, 1):
            add_version(store, number, *statuses)
        before = most(store)
        clean(store, Selection(), diverged=True).carry_out()
        assert most(store) == before


@pytest.mark.parametrize(("typed", "remaining"), [(b"y\n", 0), (b"\n", 1)])
def test_a_terminal_is_asked(store, typed, remaining):
    add_run(store, status=FAILED)
    keyboard, terminal = pty.openpty()
    os.write(keyboard, typed)
    command = [sys.executable, "-m", "rlbench", "clean", "--results", store.root]
    subprocess.run(command, stdin=terminal, check=True, capture_output=True, timeout=60)
    os.close(keyboard), os.close(terminal)
    assert len(store.runs()) == remaining


def test_a_script_only_sees_unless_it_says_yes(store, cli):
    add_run(store, status=FAILED)
    command = [sys.executable, "-m", "rlbench", "clean", "--results", store.root]
    shown = subprocess.run(command, input="y\n", text=True, check=True, capture_output=True)
    assert "failed" in shown.stdout and "--yes" in shown.stderr and store.runs()
    assert "Removed 1 of 1" in cli("clean", "--yes").stderr
    assert not list(store.root.iterdir())
