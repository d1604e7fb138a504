import itertools

import pytest

from rlbench.exchange import wandb_client
from rlbench.store.folder import Store
from tests.exchange.stand_in import ENTITY, StandIn

_projects = itertools.count()


@pytest.fixture
def other_store(tmp_path):
    return Store(tmp_path / "other")


@pytest.fixture(scope="module")
def _module_server(tmp_path_factory):
    """The client reads its settings once, and is slow to start, so a module's tests share both."""
    wandb = pytest.importorskip("wandb")
    home = tmp_path_factory.mktemp("wandb")
    folders = ("WANDB_DIR", "WANDB_CACHE_DIR", "WANDB_CONFIG_DIR", "WANDB_DATA_DIR")
    with StandIn() as server, pytest.MonkeyPatch.context() as patch:
        for name in ("WANDB_MODE", "WANDB_ENTITY", "WANDB_PROJECT"):
            patch.delenv(name, raising=False)
        private = dict.fromkeys(folders, str(home)) | {"NETRC": str(home / "netrc")}
        for name, value in (server.env | private).items():
            patch.setenv(name, value)
        try:
            wandb.teardown()
            yield server
        finally:
            wandb.teardown()


@pytest.fixture
def server(_module_server, tmp_path, monkeypatch):
    """An empty wandb server on the loopback interface, with `path` naming a project."""
    monkeypatch.setenv("RLBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(wandb_client, "PAUSES", (0, 0, 0))
    _module_server.reset()
    _module_server.project = f"project{next(_projects)}"
    _module_server.path = f"{ENTITY}/{_module_server.project}"
    return _module_server
