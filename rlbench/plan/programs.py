"""Plans `run --command`: runs of a program that rlbench knows nothing about."""

import hashlib
import re
import shlex
import shutil
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from rlbench.catalog.source import Capture, Source
from rlbench.errors import UserError, unknown
from rlbench.notation import show_value
from rlbench.plan.definitions import expand
from rlbench.plan.planner import MOST_RUNS, Group
from rlbench.store.record import Run, digest
from rlbench.store.versions import PROGRAM_ORIGIN

OWN_BUDGET = 0
"""Stands for the budget of a program that is told none, until its logs show it."""

_BUILT_IN = ("env", "seed", "steps", "out")
_PLACEHOLDER = re.compile(r"\{\{(\w+)\}\}|\{([A-Za-z_][\w.-]*)\}")
_SHELL_WORDS = {"|", "||", "&", "&&", ";", ">", ">>", "<", "2>", "2>&1"}
_SCRIPTS = (".py", ".sh", ".jl", ".r", ".lua", ".js")
_SETTINGS = (".yaml", ".yml", ".toml", ".json", ".gin", ".ini", ".cfg")
_MEANINGLESS = ("preset", "env_set", "stop_at", "eval_every", "eval_episodes")


def split_command(command: str | Sequence[str]) -> list[str]:
    try:
        words = shlex.split(command) if isinstance(command, str) else [*map(str, command)]
    except ValueError as error:
        raise UserError(f"Cannot read the command: {error}. Check its quotes.") from error
    if not words:
        raise UserError("The command is empty. Give a program and its arguments.")
    if operators := _SHELL_WORDS.intersection(words):
        raise UserError(
            f"The command is not run by a shell, so {min(operators)!r} means nothing in it. "
            "Put that part in a script."
        )
    if not shutil.which(words[0]):
        raise UserError(f"Cannot run {words[0]!r}. Check its path, and that it is executable.")
    return words


def plan_program(words: list[str], options: Mapping[str, Any]) -> list[Group]:
    """`options` are the keys of `expand`. A key that is set or swept is a further placeholder."""
    for key in (key for key in _MEANINGLESS if options[key] is not None):
        flag = f"--{key.replace('_', '-')}"
        raise UserError(f"{flag} cannot reach another program. Put it in the command instead.")
    name = _name(words)
    requests = expand({**options, "algorithm": f"{name}.program"})
    if sum(len(request.seeds) for request in requests) > MOST_RUNS:
        raise UserError(f"That is more than {MOST_RUNS:,} runs. Split it into several commands.")
    several_envs = len({request.env_id for request in requests}) > 1
    used = _check_placeholders(words, [*requests[0].overrides], several_envs)
    told = "steps" in used or options["steps"] is not None
    codes: dict[tuple[str, ...], str] = {}
    groups = []
    for request in requests:
        config = {"command": words, **request.overrides}
        steps = request.steps if told else OWN_BUDGET
        filled = tuple(_filled(words, {"env": request.env_id, **request.overrides}))
        code = codes[filled] = codes.get(filled) or _code_digest(filled)
        settings = {"preset": None, "set": request.overrides, "command": shlex.join(words)}
        runs = [
            Run(
                *(request.label, name, code, config, request.env_id, {}, seed, steps),
                code=code,
                origin=PROGRAM_ORIGIN,
                provenance={"settings": settings, "packages": {}},
            )
            for seed in request.seeds
        ]
        groups.append(program_group(runs))
    return groups


def arguments(run: Run, out: Path) -> list[str]:
    """What to execute for a run. No value is split again, or read by a shell."""
    values = {"env": run.env_id, "seed": run.seed, "steps": run.steps, "out": str(out)}
    return _filled(run.config["command"], run.config | values)


def program_group(runs: list[Run]) -> Group:
    """Their program will start in the present working directory."""
    return Group(runs, Source("", {}, folders=(str(Path.cwd()),)), {})


def present_fingerprint(run: Run) -> str:
    """What the run's fingerprint would be with its files as they are now."""
    return _code_digest(_filled(run.config["command"], run.config | {"env": run.env_id}))


def _code_digest(words: Sequence[str]) -> str:
    """Covers the scripts and settings files that are named, and the local modules they import."""
    capture = Capture()
    modules = tuple(module for flag, module in pairwise(words) if flag == "-m")
    parts = [capture.source(None, (*modules, *(f"{one}.__main__" for one in modules))).digest]
    for path in _files(words):
        if path.suffix == ".py":
            parts.append(capture.source(path.resolve()).digest)
        else:
            with path.open("rb") as file:
                parts.append(hashlib.file_digest(file, "sha256").hexdigest())
    return digest(parts)


def _files(words: Sequence[str]) -> list[Path]:
    """Other files may be the program's output, or too large to read before every run."""
    named = (word.rpartition("=")[2] for word in words)
    paths = [Path(one) for one in named if one.lower().endswith((*_SCRIPTS, *_SETTINGS))]
    own = [Path(words[0])] if words[0].startswith("./") and Path(words[0]) not in paths else []
    return [path for path in (*own, *paths) if len(str(path)) < 255 and path.is_file()]


def _name(words: list[str]) -> str:
    scripts = [path.stem for path in _files(words) if path.suffix.lower() in _SCRIPTS]
    modules = [module for flag, module in pairwise(words) if flag == "-m"]
    return re.sub(r"[^\w.-]", "_", [*scripts, *modules, Path(words[0]).stem][0])


def _filled(words: Sequence[str], values: Mapping[str, Any]) -> list[str]:
    def fill(match: re.Match[str]) -> str:
        if match[1]:
            return f"{{{match[1]}}}"
        value = values.get(match[2], match[0])
        return value if isinstance(value, str) else show_value(value)

    return [_PLACEHOLDER.sub(fill, word) for word in words]


def _check_placeholders(words: list[str], keys: list[str], several_envs: bool) -> set[str]:
    used = {name for word in words for _, name in _PLACEHOLDER.findall(word) if name}
    for key in {*keys} & {*_BUILT_IN, "command"}:
        raise UserError(f"{{{key}}} is filled in by rlbench. Give the setting another name.")
    for name in sorted(used - {*_BUILT_IN, *keys}):
        error = unknown("placeholder", name, [*_BUILT_IN, *keys])
        raise UserError(f"{error} Add one with --set, or write {{{{{name}}}}} for the text itself.")
    needed = {
        "out": "the folder for its logs",
        "seed": "or every seed would be the same run",
        **({"env": "or every environment would be the same run"} if several_envs else {}),
        **dict.fromkeys(keys, "or that setting would change nothing"),
    }
    for name in (name for name in needed if name not in used):
        raise UserError(f"The command needs {{{name}}} among its arguments, {needed[name]}.")
    return used
