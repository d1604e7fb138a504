import os

import pytest
from hypothesis import settings

from rlbench.store.folder import Store

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Tests run in parallel.
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _no_ambient_store(monkeypatch):
    monkeypatch.delenv("RLBENCH_RESULTS", raising=False)


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "results")


@pytest.fixture
def cli(tmp_path):
    """Runs the real command in an empty folder, and checks its exit status."""
    import subprocess
    import sys

    def call(*arguments, status=0, env=None):
        done = subprocess.run(
            [sys.executable, "-m", "rlbench", *map(str, arguments)],
            cwd=tmp_path,
            env=os.environ | (env or {}),
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return call
