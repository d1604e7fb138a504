"""`rlbench tune`."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout

from rlbench.analysis.cells import score_grid
from rlbench.analysis.scoring import DEFAULT_RULE, Scoring
from rlbench.catalog.fields import based_on
from rlbench.errors import UserError
from rlbench.notation import Seeds, parse_seeds, show_seeds, with_settings
from rlbench.plan.arguments import plain, require_positive
from rlbench.plan.definitions import expand
from rlbench.plan.planner import plan
from rlbench.report.formats import one_line
from rlbench.report.tables import score_table
from rlbench.schedule.dispatch import Dispatcher
from rlbench.schedule.jobs import Event, Job, Note, Options
from rlbench.schedule.local import LocalExecutor
from rlbench.schedule.stacks import deal
from rlbench.store.folder import Store, slug
from rlbench.store.record import COMPLETE, Run, digest
from rlbench.store.versions import versions
from rlbench.workflows.execution import Execution
from rlbench.workflows.progress import Display
from rlbench.workflows.select import Names

if TYPE_CHECKING:
    from rlbench.tuning.search import Winner

FOLDER = ".tuning"
"""Inside the store, where its runs lie too deep for any table to find them."""
FIRST_SEARCH_SEED = 1_000_001
"""Far from the seeds that people ask for, so that their later runs are unseen too."""
START = "starting settings"
MOST_TRIALS = 10_000
MOST_SEARCH_SEEDS = 100


@dataclass(frozen=True)
class Tuned:
    """What a search found. Printing it shows the scores before and after, on unseen seeds."""

    preset: Path
    winners: "dict[str, Winner]"
    """By environment."""
    runs: list[Run]
    """The winners on the unseen seeds."""
    starting_runs: list[Run]
    """The starting settings on the same seeds."""
    scoring: Scoring
    store: Store

    @property
    def failed(self) -> list[Run]:
        """The winners' runs on the unseen seeds that did not complete."""
        return [run for run in self.runs if run.status not in COMPLETE]

    def __repr__(self) -> str:
        seeds = show_seeds(run.seed for run in self.runs)
        notes = [f"The search never saw these seeds ({seeds}). The settings are in {self.preset}."]
        notes += [
            f"{env}: trial {won.number} won, of {won.completed} completed, {won.pruned} pruned and "
            f"{won.bad} bad, with {with_settings('', won.settings)[1:-1].replace(',', ', ')}."
            for env, won in self.winners.items()
        ]
        columns = [*versions(self.starting_runs), *versions(self.runs)]
        grid = score_grid(self.store, columns, self.scoring, self.winners)
        return score_table(grid, "markdown", notes)


def tune(
    algorithm: str | Path,
    envs: Names,
    *,
    space: str | Path | None = None,
    trials: int = 40,
    steps: int | str | None = None,
    score: str = DEFAULT_RULE,
    search_seeds: int = 3,
    seeds: Seeds = 10,
    prune: bool = True,
    preset: str | None = None,
    set: Mapping[str, Any] | None = None,
    env_set: Mapping[str, Any] | None = None,
    eval_episodes: int | None = None,
    output: str | Path | None = None,
    workers: int | None = None,
    timeout: float | None = None,
    results: str | Path | None = None,
) -> Tuned:
    """Search an algorithm's settings on each environment, and write the winners as a preset.

    The arguments are the options of `rlbench tune`. The same call again resumes, and one with more
    `trials` goes on. Each winner is then scored beside the starting settings on `seeds`, which the
    search never saw.
    """
    if not (find_spec("optuna") and find_spec("tomli_w")):
        raise UserError('Tuning needs an extra: pip install "rlbench-harness[tune]"')
    from rlbench.tuning.preset import earlier_preset, write_preset
    from rlbench.tuning.search import Search
    from rlbench.tuning.space import read_space, shipped_space

    scoring, store, unseen = Scoring(score), Store(results), parse_seeds(seeds)
    seen = _search_seeds(search_seeds, unseen)
    require_positive(trials=trials, workers=workers, timeout=timeout)
    if trials > MOST_TRIALS:
        raise UserError(f"That is more than {MOST_TRIALS:,} trials. Ask for fewer.")
    options = {"algorithm": str(algorithm), "steps": steps, "preset": preset, "seeds": seen}
    given = {"envs": envs, "set": set, "env_set": env_set, "eval_episodes": eval_episodes}
    requests = expand(plain(options | given))
    if len({request.algorithm for request in requests}) > 1:
        raise UserError("Tune one algorithm at a time.")
    name = Path(algorithm).stem
    path = Path(output or f"{name}-tuned.toml")
    earlier_preset(path, name)
    winners, before, after = {}, list[Run](), list[Run]()
    with LocalExecutor(workers) as executor:
        groups = plan(requests, executor.call)
        source = groups[0].source
        file = Path(space or shipped_space(based_on(source.files[source.algorithm]) or name))
        spaces = [read_space(file, group.runs[0].config, set or {}) for group in groups]
        for group, values in zip(groups, spaces, strict=True):
            base = group.runs[0]
            key = digest(base.setup, repr(values), score, seen, prune, base.eval_episodes)
            study = Store(store.root / FOLDER / f"{slug(name)}-{slug(base.env)}-{key}")
            with _alone(study):
                _say(f"Searching {', '.join(values.distributions)} on {base.env}.")
                dispatch = _quietly(executor, study, timeout)
                won = Search(group, values, score, prune, study).run(
                    trials, executor.capacity, dispatch, _say
                )
                winners[base.env] = won
                write_preset(path, name, base.env_id, won.settings, base.config)
                best = replace(base, label=f"{name}:{path.stem}", config=base.config | won.settings)
                start, final = (
                    replace(group, runs=[replace(one, seed=seed) for seed in unseen])
                    for one in (replace(base, label=START), best)
                )
                jobs = deal([final, start], Options(study.root), executor.capacity, None)
                ended = Execution(study, timeout, None).train(executor, jobs, send=False)
                before += (ended[run.id] for run in start.runs)
                after += (ended[run.id] for run in final.runs)
    return Tuned(path, winners, after, before, scoring, store)


def _search_seeds(count: int, unseen: tuple[int, ...]) -> list[int]:
    if not 1 <= count <= MOST_SEARCH_SEEDS:
        raise UserError(f"--search-seeds must be 1 to {MOST_SEARCH_SEEDS}, not {count}.")
    seen = list(range(FIRST_SEARCH_SEED, FIRST_SEARCH_SEED + count))
    if any(seed in seen for seed in unseen):
        raise UserError(f"The search itself uses seeds {show_seeds(seen)}. Give other --seeds.")
    return seen


@contextmanager
def _alone(study: Store) -> Iterator[None]:
    study.root.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(study.root / ".lock").acquire(blocking=False)
    except Timeout as error:
        raise UserError(
            "Another command is running this search. Wait for it, or stop it and raise --workers."
        ) from error
    with held:
        yield


def _quietly(
    executor: LocalExecutor, study: Store, timeout: float | None
) -> Callable[[list[Job]], dict[str, Run]]:
    """Trains jobs and shows only notes, since each trial gets a line of its own."""
    display = Display((), study)

    def observe(event: Event) -> None:
        if isinstance(event, Note):
            display.observe(event)

    return lambda jobs: Dispatcher(executor, study, observe, timeout).run(jobs)


def _say(line: str) -> None:
    print(one_line(line), file=sys.stderr)
