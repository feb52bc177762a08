"""SwiGLU for the tensors of any library. `swiglu.ops` has it as a PyTorch operator."""

from ._kernels import KernelFault, backward, forward, synchronize

__all__ = ["KernelFault", "backward", "forward", "synchronize"]
