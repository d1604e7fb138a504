import os
from pathlib import Path

import torch
from safetensors.torch import load_file

from rlbench.training.tensor_files import write_tensors


def test_a_filesystem_that_keeps_one_mode_is_never_asked_for_another(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(Path, "chmod", refuse)
    before = os.umask(0o077)  # Every file now gets the mode that safetensors gives its own.
    try:
        write_tensors(tmp_path / "weights", {"bias": torch.ones(2)}, {})
    finally:
        os.umask(before)
    assert load_file(tmp_path / "weights")["bias"].tolist() == [1, 1]
