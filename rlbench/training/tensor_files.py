"""Writes safetensors files as any other file is written."""

from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import save_file
from torch import Tensor


def write_tensors(path: Path, tensors: dict[str, Tensor], header: dict[str, str]) -> None:
    """Follows the umask, where safetensors lets only the owner read, and fails with `OSError`."""
    path.touch()
    mode = path.stat().st_mode
    try:
        save_file(tensors, path, header)
    except SafetensorError as error:
        raise OSError(str(error).rpartition("error: ")[2]) from error
    if path.stat().st_mode != mode:  # A filesystem without permissions may refuse any chmod.
        path.chmod(mode)
