"""`rlbench reproduce`."""

import os
import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from rlbench.analysis.reproduction import Reproduced, decide, set_against
from rlbench.errors import UserError, unknown
from rlbench.locations import BENCHMARK
from rlbench.notation import Seeds
from rlbench.plan.arguments import require_positive
from rlbench.plan.definitions import is_benchmark, shipped_benchmarks
from rlbench.plan.planner import Group
from rlbench.plan.repeats import Repeater
from rlbench.report.formats import one_line
from rlbench.report.reproduction import Reproduction
from rlbench.schedule.dispatch import Dispatcher
from rlbench.schedule.jobs import Job, Options
from rlbench.schedule.local import LocalExecutor
from rlbench.schedule.stacks import deal
from rlbench.store.folder import RECORD, Store, read_record
from rlbench.store.record import COMPLETE, Run, Status
from rlbench.store.selection import Selection
from rlbench.store.versions import OWN_ORIGINS, PROGRAM_ORIGIN, Version, versions
from rlbench.workflows.programs import FUNCTION
from rlbench.workflows.progress import Display
from rlbench.workflows.reading import stored_runs
from rlbench.workflows.select import Names, selection

PUBLISHED = (Path("reports/runs"), BENCHMARK.parent / "reports" / "runs")
MOST_REASONS = 5


class _Batch(NamedTuple):
    """Seeds of a cell that were trained and evaluated alike, and the runs that repeat them."""

    recorded: list[Run]
    group: Group
    compiled: bool


class _OneRun(Store):
    """A run's folder that was copied out of its store."""

    def folder(self, run: Run) -> Path:
        return self.root

    def runs(self) -> list[Run]:
        return [read_record(self.root / RECORD)]


def reproduce(
    subject: str | Path | None = None,
    *,
    labels: Names = None,
    envs: Names = None,
    steps: int | str | None = None,
    seeds: Seeds | None = None,
    trust_code: bool = False,
    workers: int | None = None,
    timeout: float | None = None,
    results: str | Path | None = None,
) -> Reproduction:
    """Train recorded runs again in a scratch folder, and say whether they give the same.

    `subject` is a label, a run's folder or id, or a benchmark; without one, every run in the store.
    Stored source, and modules that a record names, are run only with `trust_code`. The result
    prints as a table, and has `verdict`, `different` and `records()`.
    """
    require_positive(workers=workers, timeout=timeout)
    name = None if subject is None else str(subject)
    benchmark = name if name and is_benchmark(name) else None
    chosen = selection(benchmark, labels, envs, steps, seeds)
    store, runs, chosen = _located(None if benchmark else name, chosen, results)
    if not (picked := chosen.versions(runs)):
        raise UserError("No run fits all of these choices. `rlbench status` shows what there is.")
    whole = {(v.label, v.tag, v.row): v for v in versions(runs)}
    with TemporaryDirectory(prefix="rlbench-") as folder, LocalExecutor(workers) as executor:
        scratch = Store(folder)
        repeater = Repeater(store, scratch.root, executor.call, trusted=trust_code)
        plans = [_planned(v, whole.get((v.label, v.tag, v.row), v), repeater) for v in picked]
        batches = [batch for _, own in plans for batch in own]
        if not batches:
            raise _nothing_to_train([cell for cell, _ in plans])
        count = sum(len(batch.recorded) for batch in batches)
        print(one_line(f"Runs to train again, from {store.root}: {count}."), file=sys.stderr)
        ended = _train(batches, scratch, executor, timeout)
        cells = []
        for cell, own in plans:
            pairs = (pair for b in own for pair in zip(b.recorded, b.group.runs, strict=True))
            repeats = [set_against(store, old, scratch, ended[new.id]) for old, new in pairs]
            cells.append(replace(cell, repeats=repeats))
    return Reproduction(decide(cells))


def _located(
    name: str | None, chosen: Selection, results: str | Path | None
) -> tuple[Store, list[Run], Selection]:
    """The store that holds the subject, all of its runs, and the choice narrowed to the subject."""
    if chosen.cells and not results:
        for published in map(Store, PUBLISHED):
            runs = published.runs()
            if any(version.runs for version in Selection(cells=chosen.cells).versions(runs)):
                return published, runs, chosen
    if name and chosen.labels:
        raise UserError(f"Give {name!r} or --labels, not both.")
    if name and (folder := _run_folder(name)):
        run, store = read_record(folder / RECORD), Store(folder.parent.parent.parent)
        store = store if store.folder(run) == folder else _OneRun(folder)
        return store, (runs := store.runs()), _only(run, runs, chosen)
    runs = stored_runs(store := Store(results))
    if not name:
        return store, runs, chosen
    known = {version.label for version in versions(runs)}
    if name in known or name.rpartition("@")[0] in known:
        return store, runs, replace(chosen, labels=(name,))
    for run in runs:
        if name in (run.id, f"seed{run.seed}-{run.id}"):
            return store, runs, _only(run, runs, chosen)
    raise unknown("label, run or benchmark", name, [*known, *shipped_benchmarks()])


def _run_folder(name: str) -> Path | None:
    path = Path(name).resolve()
    folder = path.parent if path.name == RECORD else path
    return folder if os.path.isfile(folder / RECORD) else None  # noqa: PTH113 - for any name


def _only(run: Run, runs: list[Run], chosen: Selection) -> Selection:
    if chosen != Selection():
        raise UserError("A run is one seed on one env. Leave out --envs, --steps and --seeds.")
    cell_of = {(v.runs[0].label, v.runs[0].setup): v for v in versions(runs)}
    own = cell_of[run.label, run.setup]
    cell = (own.label, run.env, run.steps, (run.seed,))
    return Selection(labels=(f"{own.label}@{own.tag}",), cells=(cell,))


def _planned(
    chosen: Version, whole: Version, repeater: Repeater
) -> tuple[Reproduced, list[_Batch]]:
    left_out = dict.fromkeys(sorted(chosen.planned), "It has not been run.")
    alike = defaultdict(list)
    for run in chosen.runs:
        if run.origin in OWN_ORIGINS and run.status not in (*COMPLETE, Status.DIVERGED):
            left_out[run.seed] = f"It has no outcome to check: its status is {run.status}."
        else:
            alike[run.origin, run.eval_every, run.eval_episodes, _was_compiled(run)].append(run)
    batches, code = [], ""
    for (*_, compiled), runs in alike.items():
        try:
            group, code = repeater.plan(chosen.name, runs)
        except UserError as error:
            left_out |= {run.seed: str(error) for run in runs}
        else:
            batches.append(_Batch(runs, group, compiled))
    trained = {run.seed for batch in batches for run in batch.recorded}
    left_out = {seed: why for seed, why in left_out.items() if seed not in trained}
    return Reproduced(whole, left_out=left_out, code=code), batches


def _was_compiled(run: Run) -> bool:
    """False where plain torch was asked for on a CPU, which gives other last bits."""
    path = str(run.provenance.get("kernel_path"))
    return not path.startswith("torch") or "cuda" in path


def _nothing_to_train(cells: Sequence[Reproduced]) -> UserError:
    reasons = {why: cell.version for cell in reversed(cells) for why in cell.left_out.values()}
    lines = [one_line(f"{v.name} on {v.row.env}: {why}") for why, v in reasons.items()]
    return UserError(
        "\n  ".join(["None of these runs can be trained again.", *lines[:MOST_REASONS]])
    )


def _train(
    batches: list[_Batch], scratch: Store, executor: LocalExecutor, timeout: float | None
) -> dict[str, Run]:
    own, programs = defaultdict(list), list[Job]()
    for _, group, compiled in batches:
        options = Options(scratch.root, compiled=compiled)
        if group.runs[0].origin == PROGRAM_ORIGIN:
            programs += (Job(replace(group, runs=[run]), options, FUNCTION) for run in group.runs)
        else:
            own[options].append(group)
    jobs = [job for how in own for job in deal(own[how], how, executor.capacity, None)]
    executor.warm(len(jobs))
    # A program must not inherit the environment variables that a training worker sets.
    plain, ended = LocalExecutor(executor.capacity, training=False), dict[str, Run]()
    with plain, Display((run for b in batches for run in b.group.runs), scratch) as display:
        for place, work in ((executor, jobs), (plain, programs)):
            ended |= Dispatcher(place, scratch, display.observe, timeout).run(work, resumable=False)
    return ended
