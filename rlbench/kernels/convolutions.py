"""Convolutions as products with a matrix of patches, which is a view and is never copied whole."""

from typing import Any

import torch
from torch import Tensor

from rlbench.kernels.packing import Matrix
from rlbench.kernels.program import Program
from rlbench.kernels.sparse import NARROWEST, add_product, set_product


def convolve(program: Program, result: Any, given: dict[str, Any]) -> bool:
    """Adds the steps of a convolution or of its gradients, if it is of the plain kind."""
    image, weight = given["input"], given["weight"]
    outputs = given.get("grad_output", result)
    plain = not (any(given["padding"]) or given["transposed"]) and given["groups"] == 1
    if not (plain and image.dim() == 4 and {*given["dilation"]} == {1} and _channels_last(outputs)):
        return False
    if image.dtype != torch.float32 or min(len(weight), weight[0].numel()) < NARROWEST:
        return False
    order = (2, 3, 1) if _channels_last(image) else (1, 2, 3)

    def patches(tensor: Tensor) -> Matrix:
        steps = given["stride"] * 2
        windows = tensor.unfold(2, weight.shape[2], steps[0]).unfold(3, weight.shape[3], steps[1])
        within = ({1: 1, 2: 4, 3: 5}[axis] for axis in order)
        return Matrix(program.view(windows.permute(0, 2, 3, *within)[None]), 3)

    def filters(tensor: Tensor) -> Matrix:
        return Matrix(program.view(tensor.permute(0, *order)[None]))

    positions = Matrix(program.view(outputs.permute(0, 2, 3, 1)[None]), 3)
    if outputs is result:
        set_product(program, positions, patches(image), filters(weight).transposed(), given["bias"])
        return True
    of_image, of_weight, of_bias = result
    if of_image is not None:
        run = image.shape[1] * weight.shape[3]
        if run % NARROWEST or not (_channels_last(image) and _channels_last(of_image)):
            return False
        program.assign(of_image.permute(0, 2, 3, 1), "0")
        add_product(program, patches(of_image), positions, filters(weight))
    if of_weight is not None:
        sums = program.scratch(filters(weight).view.shape, torch.float32)
        set_product(program, Matrix(sums), positions.transposed(), patches(image))
        program.assign(filters(of_weight).view, "{0}", sums)
    if of_bias is not None:
        program.assign(of_bias, "0")
        total = program.view(of_bias).broadcast(positions.view.shape)
        program.assign(total, "{0} + {1}", total, positions.view, reduces=True)
    return True


def _channels_last(image: Tensor) -> bool:
    return image.is_contiguous(memory_format=torch.channels_last)
