"""Recorded runs become runs to train again. A record's code is run only if it is trusted."""

import json
import re
import shlex
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from rlbench.catalog.facts import Call
from rlbench.catalog.fields import shipped_algorithms
from rlbench.catalog.source import MOST_FILES, Capture, Source
from rlbench.errors import UserError
from rlbench.plan.planner import Group, plan
from rlbench.plan.programs import present_fingerprint, program_group, split_command
from rlbench.plan.request import Request
from rlbench.store.folder import SOURCE, Store, slug
from rlbench.store.record import Run, Status
from rlbench.store.versions import PROGRAM_ORIGIN

_MODULE_FILE = re.compile(r"(?:\w+/)*\w+\.py")


class Repeater:
    def __init__(self, store: Store, scratch: Path, call: Call, *, trusted: bool) -> None:
        self._store, self._scratch, self._call, self._trusted = store, scratch, call, trusted
        self._shipped = {
            Capture().source(path).digest: name for name, path in shipped_algorithms().items()
        }

    def plan(self, label: str, runs: Sequence[Run]) -> tuple[Group, str]:
        """The same runs under `label`, and whose code trains them. `runs` differ only in seed.

        Raises `UserError` with the reason if they cannot be trained here.
        """
        first = runs[0]
        if first.origin == PROGRAM_ORIGIN:
            return self._program(label, runs), "its command, whose packages are not on record"
        if first.origin != Run.origin:
            raise UserError(f"It was imported from a log ({first.origin}), which holds no code.")
        modules = list(_import_paths([first.env_id, first.env_args, first.config]))
        shipped = self._shipped.get(first.code)
        if modules and not self._trusted:
            raise UserError(f"It imports {modules[0]}. If you trust that code, give --trust-code.")
        if self._trusted and (modules or not shipped):
            return self._from_source(label, runs), "its stored source"
        if (name := shipped or first.algorithm) not in shipped_algorithms():
            raise UserError(
                f"Its algorithm, {name}, does not come with rlbench. If you trust its source, "
                f"{self._store.path(first, SOURCE)}, give --trust-code."
            )
        hint = "" if shipped else ", not the stored source, which runs only with --trust-code"
        return self._group(name, label, runs), f"this installation's {name}{hint}"

    def _program(self, label: str, runs: Sequence[Run]) -> Group:
        if not isinstance(words := runs[0].config.get("command"), list):
            raise UserError("Its record has lost its command.")
        if not self._trusted:
            command = shlex.join(map(str, words))
            raise UserError(f"If you trust its command, give --trust-code: {command}")
        split_command(words)
        code = present_fingerprint(runs[0])
        fresh: dict[str, Any] = {"status": Status.QUEUED, "summary": {}, "provenance": {}}
        return program_group(
            [replace(run, label=label, fingerprint=code, code=code, **fresh) for run in runs]
        )

    def _group(self, algorithm: str, label: str, runs: Sequence[Run]) -> Group:
        first = runs[0]
        request = Request(
            algorithm,
            first.env_id,
            first.steps,
            tuple(run.seed for run in runs),
            env_args=first.env_args,
            overrides=first.config,
            given_label=label,
            stop_at=first.stop_at,
            eval_every=first.eval_every,
            eval_episodes=first.eval_episodes,
        )
        return plan([request], self._call)[0]

    def _from_source(self, label: str, runs: Sequence[Run]) -> Group:
        source = _read_source(self._store.path(runs[0], SOURCE))
        modules = {name: text for name, text in source.files.items() if name != source.algorithm}
        # Where the working directory has these very modules, data may lie beside them.
        files = {} if all(_holds(Path(name), text) for name, text in modules.items()) else modules
        algorithm = f"{slug(source.algorithm).removesuffix('.py')}.py"
        folder = Path(tempfile.mkdtemp(prefix=".source-", dir=self._scratch))
        for name, text in (files | {algorithm: source.files[source.algorithm]}).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, encoding="utf-8")
        sys.path.append(str(folder))  # The planner finds an environment's module by this path.
        try:
            return self._group(str(folder / algorithm), label, runs)
        finally:
            sys.path.remove(str(folder))


def _import_paths(value: Any) -> Iterator[str]:
    """Every text that may stand for `module:name`, wherever it is in some settings."""
    if isinstance(value, str) and ":" in value:
        yield value
    for part in value.values() if isinstance(value, dict) else ():
        yield from _import_paths(part)
    for part in value if isinstance(value, list) else ():
        yield from _import_paths(part)


def _read_source(path: Path) -> Source:
    try:
        stored = msgspec.convert(json.loads(path.read_bytes()), Source)
    except FileNotFoundError as error:
        raise UserError(f"Its source, {path}, is missing. Restore it.") from error
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is damaged ({error}). Restore it.") from error
    modules = stored.files.keys() - {stored.algorithm}
    named = stored.algorithm in stored.files and all(map(_MODULE_FILE.fullmatch, modules))
    if not named or len(modules) > MOST_FILES:
        raise UserError(f"{path} is damaged (its files are not named as modules). Restore it.")
    return stored


def _holds(path: Path, text: str) -> bool:
    with suppress(OSError, UnicodeDecodeError):
        return path.read_text(encoding="utf-8") == text
    return False
