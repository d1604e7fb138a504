"""Runs grouped into the seeds that may be pooled, each group with a name of its own."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from rlbench.notation import show_steps, show_value, with_settings
from rlbench.store.record import COMPLETE, Run, digest

ENVIRONMENT_STEPS = Run.step_unit
PROGRAM_ORIGIN = "command"
OWN_ORIGINS = (Run.origin, PROGRAM_ORIGIN)
"""Those of runs that `rlbench run` made. Any other is the format of an imported log."""


class Row(NamedTuple):
    """What results must share to be set side by side."""

    env: str
    steps: int
    step_unit: str = ENVIRONMENT_STEPS
    stop_at: float | None = None

    @property
    def budget(self) -> str:
        """`500k`, `500k gradient steps` or `500k, to reach 475`."""
        unit = "" if self.step_unit == ENVIRONMENT_STEPS else f" {self.step_unit}"
        goal = "" if self.stop_at is None else f", to reach {show_value(self.stop_at)}"
        return f"{show_steps(self.steps)}{unit}{goal}"

    @property
    def order(self) -> tuple[str, str, bool, float, int]:
        return self.env, self.step_unit, self.stop_at is not None, self.stop_at or 0, self.steps

    def __str__(self) -> str:
        return f"{self.env} ({self.budget})"


@dataclass(frozen=True)
class Version:
    """One label with one config and fingerprint, on one row."""

    label: str
    tag: str
    """The fingerprint; `fingerprint+config` where two configs of the label share one."""
    newest: bool
    row: Row
    runs: tuple[Run, ...]
    """Of every status, one for each seed, in order."""
    planned: frozenset[int]
    """Every seed that was asked for."""

    @property
    def name(self) -> str:
        """The column: `label` for the newest version, and `label@tag` for any other."""
        return self.label if self.newest else f"{self.label}@{self.tag}"


def versions(runs: Iterable[Run]) -> list[Version]:
    """By label and row, and then from the newest to the oldest."""
    places: dict[tuple[str, Row], dict[str, list[Run]]] = defaultdict(lambda: defaultdict(list))
    runs = list(runs)
    trained = {run.label for run in runs if run.origin in OWN_ORIGINS}
    for run in runs:
        label = run.label
        # Another tool's `ppo` is no version of ours, also where it was imported first.
        if run.origin not in OWN_ORIGINS and label in trained:
            label = with_settings(label, {"log": run.origin})
        row = Row(run.env, run.steps, run.step_unit, run.stop_at)
        places[label, row][run.setup].append(run)
    labels = {label for label, _ in places}
    found = []
    for label, row in sorted(places, key=lambda place: (place[0], place[1].order)):
        setups = sorted(places[label, row].values(), key=_recency, reverse=True)
        sharing = Counter(group[0].fingerprint for group in setups)
        for group in setups:
            tag = (first := group[0]).fingerprint
            if sharing[tag] > 1 or not tag or f"{label}@{tag}" in labels:
                tag += "+" + digest(first.config, first.env_args, first.stop_at)[:6]
            # Two copies of a seed count once, and a complete copy is the one that counts.
            seeds = {r.seed: r for r in sorted(group, key=lambda r: (r.seed, r.status in COMPLETE))}
            newest = group is setups[0]
            found.append(Version(label, tag, newest, row, (*seeds.values(),), frozenset(seeds)))
    return found


def _recency(group: list[Run]) -> tuple[str, str]:
    return max(run.requested for run in group), group[0].setup
