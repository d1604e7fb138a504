"""`run --command`: executes another program for a run, and stores what it logs."""

import os
import shlex
import shutil
import subprocess
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil

from rlbench.errors import UserError
from rlbench.exchange.budgets import MOST_SLACK
from rlbench.exchange.discovery import folder_tables
from rlbench.plan import provenance
from rlbench.plan.planner import Group
from rlbench.plan.programs import OWN_BUDGET, arguments, present_fingerprint
from rlbench.schedule.claims import claimed, holding
from rlbench.schedule.jobs import Emit, Ended, Job, Note, Progress
from rlbench.schedule.local import ending
from rlbench.schedule.worker import stopping
from rlbench.store.columns import Columns
from rlbench.store.folder import EPISODES, EVALUATIONS, LOG, Store
from rlbench.store.record import COMPLETE, Run, Status
from rlbench.store.summary import RETURN, summarise
from rlbench.store.versions import PROGRAM_ORIGIN

FUNCTION = f"{__name__}:execute"
OUT = "out"
OUTPUT = "output.log"
SECONDS_TO_STOP = 10
TAIL_BYTES = 20_000


def execute(job: Job, emit: Emit) -> None:
    """Called in a worker."""
    store = Store(job.options.results)
    os.chdir(job.group.source.folders[0])
    with claimed(store, job.group.runs, emit) as runs:
        for run in runs:
            if present_fingerprint(run) != run.fingerprint:
                raise UserError("Its files have changed since the launch. Run the command again.")
            machine = {"hardware": provenance.hardware()}
            run = replace(run, status=Status.RUNNING, provenance=run.provenance | machine)
            emit(Progress(store.save(run).id, 0, None))
            started = time.monotonic()
            status = _launch(run, store)
            run = replace(run, wall_time=round(time.monotonic() - started, 3))
            if status is None:
                store.save(replace(run, status=Status.INTERRUPTED))
                return
            emit(Ended(_record(run, status, store, emit)))


def _launch(run: Run, store: Store) -> int | None:
    """The program's return code; None if it was interrupted."""
    # A second attempt's logs must not be read together with the first one's.
    shutil.rmtree(out := store.path(run, OUT), ignore_errors=True)
    out.mkdir()
    with store.path(run, OUTPUT).open("wb") as output:
        program = subprocess.Popen(arguments(run, out), stdout=output, stderr=subprocess.STDOUT)
    while not stopping.is_set():
        with suppress(subprocess.TimeoutExpired):
            # A scheduler signals every process of a job, and the program may die of it first.
            if program.wait(0.2) >= 0 or not stopping.wait(0.2):
                return program.returncode
    with suppress(psutil.Error, subprocess.TimeoutExpired):
        for process in psutil.Process(program.pid).children(recursive=True):
            process.terminate()
        program.terminate()
        program.wait(SECONDS_TO_STOP)
    program.kill()
    program.wait()
    return None


def _record(run: Run, status: int, store: Store, emit: Emit) -> Run:
    tables, output = None, _tail(store.path(run, OUTPUT))
    try:
        if status:
            said = " ".join(line.strip()[:300] for line in output.strip().splitlines()[-1:])
            raise UserError(f"The program {ending(status)}. {said}".strip())
        run, tables = _judged(run, folder_tables(store.path(run, OUT)), emit)
    except UserError as error:
        run = replace(run, status=Status.FAILED, cause=str(error))
    store.path(run, LOG).unlink(missing_ok=True)
    if run.status not in COMPLETE:
        command = shlex.join(arguments(run, store.path(run, OUT)))
        store.path(run, LOG).write_text(f"$ {command}\n{output}\n{run.cause}\n", "utf-8")
    return store.save(run, tables)


def _judged(run: Run, tables: dict[str, Columns], emit: Emit) -> tuple[Run, dict[str, Columns]]:
    """A program that exits with 0 has still to show that it used its budget, and no more."""
    reached = max((int(table["step"].max(initial=0)) for table in tables.values()), default=0)
    slack = MOST_SLACK * run.steps
    if run.steps != OWN_BUDGET and reached > run.steps + slack:
        emit(Note(f"{run.label} ran past its budget. What it logged after that is left out."))
        tables = {
            name: {column: values[table["step"] <= run.steps] for column, values in table.items()}
            for name, table in tables.items()
        }
        reached = run.steps
    run = replace(run, status=Status.FINISHED, steps_taken=reached)
    for table in filter(None, map(tables.get, (EPISODES, EVALUATIONS))):
        if not (finite := np.isfinite(table[RETURN])).all():
            cause = f"A return at step {table['step'][finite.argmin()]} is not finite."
            return replace(run, status=Status.DIVERGED, cause=cause), tables
    if not summarise(tables, run.steps):
        raise UserError("Its logs hold no return under a name that rlbench knows.")
    if reached < run.steps - slack:
        cause = f"Its logs end at {reached:,} of {run.steps:,} steps."
        return replace(run, status=Status.SHORT, cause=cause), tables
    return run, tables


def _tail(path: Path) -> str:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - TAIL_BYTES))
        return file.read().decode(errors="replace")


def with_budgets(groups: list[Group], store: Store, *, move: bool) -> list[Group]:
    """Gives the runs of a program that was told no budget the one that its logs show.

    With `move`, those that are stored without one are filed under it.
    """
    if all(group.runs[0].steps != OWN_BUDGET for group in groups):
        return groups
    stored: dict[tuple[str, str], list[Run]] = {}
    for run in store.runs():
        if run.origin == PROGRAM_ORIGIN:
            stored.setdefault((run.label, replace(run, steps=OWN_BUDGET).setup), []).append(run)
    budgeted = []
    for group in groups:
        related = stored.get((group.runs[0].label, group.runs[0].setup), [])
        steps = _budget(related) or group.runs[0].steps
        for run in related if move and steps else ():
            if run.steps == OWN_BUDGET:
                _refile(run, steps, store)
        budgeted.append(replace(group, runs=[replace(run, steps=steps) for run in group.runs]))
    return budgeted


def _budget(related: list[Run]) -> int:
    finished = [run for run in related if run.status in COMPLETE]
    if known := [run.steps for run in finished if run.steps != OWN_BUDGET]:
        return max(known)
    furthest = max((run.steps_taken for run in finished), default=0)
    # Two figures: a log ends with the last whole episode or rollout, not on the budget itself.
    return round(furthest, 2 - len(str(furthest)))


def _refile(run: Run, steps: int, store: Store) -> None:
    moved = replace(run, steps=steps)
    with holding(store, run) as mine:
        if mine and not ((known := store.find(moved)) and known.status in COMPLETE):
            names = [path.name for path in store.folder(run).glob("*.parquet")]
            store.folder(moved).mkdir(exist_ok=True)
            for name in (OUT, OUTPUT, LOG):
                with suppress(OSError):  # It has none, or an earlier attempt has moved it.
                    store.path(run, name).rename(store.path(moved, name))
            store.save(moved, {name: store.read(run, name) for name in names})
        if mine:
            shutil.rmtree(store.folder(run))
