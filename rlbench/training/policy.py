"""The saved policy: one run's weights and normaliser, with a description in the file's header."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from rlbench.envs.descriptions import describe_space, rebuild_space
from rlbench.envs.instance import Episode
from rlbench.envs.spaces import Codec
from rlbench.envs.task import Task
from rlbench.errors import UserError
from rlbench.kernels.compiled import RestartError
from rlbench.training.blocks import CustomCodeError, describe, rebuild
from rlbench.training.environment import open_env
from rlbench.training.evaluation import Greedy, play
from rlbench.training.normalisers import Normaliser
from rlbench.training.stack import Stack
from rlbench.training.tensor_files import write_tensors

POLICY_FORMAT = 1
_TRUST = "If you trust their code, pass --trust-code (in Python, trust_code=True)."


def _weights(policy: nn.Module, normaliser: Normaliser | None) -> dict[str, Tensor]:
    weights: dict[str, Tensor] = policy.state_dict(prefix="policy.")
    return weights | (normaliser.state_dict(prefix="normaliser.") if normaliser else {})


def policy_weights(stack: Stack, run: int) -> dict[str, Tensor]:
    return {name: rows[run] for name, rows in _weights(stack.policy, stack.envs.normaliser).items()}


def save_policy(path: Path, stack: Stack, run: int, codec: Codec) -> None:
    seen, done, stacked = codec.made_from
    header = {
        "format_version": POLICY_FORMAT,
        "task": msgspec.to_builtins(stack.task),
        "seed": stack.seeds[run],
        "spaces": [describe_space(seen), describe_space(done), stacked],
        "normaliser": describe(stack.envs.normaliser),
        "network": None,
    }
    with suppress(CustomCodeError):
        header["network"] = describe(stack.policy)
    weights = {name: weight.cpu().clone() for name, weight in policy_weights(stack, run).items()}
    write_tensors(path, weights, {"rlbench": json.dumps(header)})


def read_header(path: str | Path) -> dict[str, Any]:
    try:
        with safe_open(path, "pt") as file:
            header: dict[str, Any] = json.loads(file.metadata()["rlbench"])
    except (OSError, SafetensorError, TypeError, KeyError, ValueError) as error:
        raise UserError(
            f"{path} is not a saved policy ({error}). Give a run's policy.safetensors."
        ) from error
    if header["format_version"] > POLICY_FORMAT:
        raise UserError(f"{path} was written by a newer rlbench. Upgrade to read it.")
    return header


class Policy:
    """A trained policy in evaluation mode. Using it never changes it."""

    def __init__(self, header: dict[str, Any], stack: Stack, codec: Codec) -> None:
        self.task, self.seed = msgspec.convert(header["task"], Task), int(header["seed"])
        self._stack, self._codec = stack, codec
        self._normaliser = rebuild(stack, header["normaliser"])
        self.trusted = False
        self._greedy: Greedy
        self._generator = np.random.default_rng(self.seed)

    @classmethod
    def load(cls, path: str | Path, rehearse: Callable[[], Stack] | None = None) -> Self:
        """A network of the user's own needs `rehearse`, which builds it from their source."""
        try:
            return cls._load(path, rehearse)
        except (LookupError, TypeError, ValueError, RuntimeError, SafetensorError) as error:
            raise UserError(
                f"{path} is damaged ({error!r}). Restore it, or train it again."
            ) from error

    @classmethod
    def _load(cls, path: str | Path, rehearse: Callable[[], Stack] | None) -> Self:
        header = read_header(path)
        seen, done, stacked = header["spaces"]
        codec = Codec(rebuild_space(seen), rebuild_space(done), stacked)
        if header["network"]:
            stack = Stack(codec.spaces, [header["seed"]])
            stack.policy = rebuild(stack, header["network"])
        elif rehearse:
            stack = rehearse()
        else:
            raise UserError(f"{path} holds a network of its author's own. {_TRUST}")
        policy = cls(header, stack, codec)
        with safe_open(path, "pt") as file:
            for name, rows in _weights(stack.policy.eval(), policy._normaliser).items():
                rows[0] = file.get_tensor(name)
        policy._greedy = Greedy(stack, policy._normaliser)
        try:
            policy._greedy()
        except RestartError:
            stack.uncompiled = None
            policy._greedy = Greedy(stack, policy._normaliser)
        return policy

    def act(self, observation: Any) -> Any:
        """The action for an observation, both as the (wrapped) Gymnasium environment has them."""
        greedy = self._greedy
        greedy.observations[0] = self._codec.encode(observation)
        action = greedy.explore(greedy()[0], greedy.observations[0], self._generator)
        return self._codec.decode(action)

    def evaluate(
        self,
        episodes: int = 20,
        seed: int | None = None,
        render_mode: str | None = None,
        watch: Callable[[Any], bool] | None = None,
    ) -> list[Episode]:
        """Plays whole episodes; by default, those of the run's final evaluation.

        `watch` is given the environment at each step, and ends the episode by returning False.
        """
        task = self.task
        if (":" in task.env_id or task.registration or task.wrappers.wrapper) and not self.trusted:
            raise UserError(
                f"Making {task.env_id} runs code that the policy's file names. {_TRUST}"
            )
        instance = open_env(task, self.seed, training=False, render_mode=render_mode)
        players = {0: (instance, self.seed if seed is None else seed)}
        with instance.env:
            return play(self._greedy, players, episodes, lambda: not watch or watch(instance.env))[
                0
            ]
