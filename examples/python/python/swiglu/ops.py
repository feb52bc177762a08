"""SwiGLU as a PyTorch operator, with its backward pass."""

from typing import Any

import torch
from torch import Tensor

from . import backward, forward


@torch.library.custom_op("swiglu::swiglu", mutates_args=())
def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    out = gate.new_empty(gate.shape)
    forward(gate.contiguous(), up.contiguous(), out)
    return out


@torch.library.custom_op("swiglu::gradients", mutates_args=())
def gradients(d_out: Tensor, gate: Tensor, up: Tensor) -> tuple[Tensor, Tensor]:
    d_gate = gate.new_empty(gate.shape)
    d_up = up.new_empty(up.shape)
    backward(d_out.contiguous(), gate.contiguous(), up.contiguous(), d_gate, d_up)
    return d_gate, d_up


def save_inputs(ctx: Any, inputs: tuple[Tensor, Tensor], output: Tensor) -> None:
    ctx.save_for_backward(*inputs)


# torch.compile learns the results' shapes from these, without running the kernels.
swiglu.register_fake(lambda gate, up: gate.new_empty(gate.shape))
gradients.register_fake(
    lambda d_out, gate, up: (gate.new_empty(gate.shape), up.new_empty(up.shape))
)
swiglu.register_autograd(
    lambda ctx, d_out: gradients(d_out, *ctx.saved_tensors), setup_context=save_inputs
)
