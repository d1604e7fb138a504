import sys

import pytest

import rlbench
from rlbench.schedule.local import LocalExecutor


class Lasting(LocalExecutor):
    def __exit__(self, *_):
        """Loading torch is most of a small run's time, so the tests share one worker."""


@pytest.fixture(scope="session")
def executor():
    shared = Lasting(1)
    yield shared
    LocalExecutor.__exit__(shared)


@pytest.fixture
def train(executor, tmp_path, monkeypatch):
    """`rlbench.run` in an empty folder, on the shared worker."""
    run = rlbench.run
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys.modules[run.__module__], "LocalExecutor", lambda *_, **__: executor)
    return lambda *arguments, **options: run(*arguments, **{"eval_episodes": 1} | options)
