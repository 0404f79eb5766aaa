"""Stays for hours in one of PyTorch's own kernels, which have no PTX to probe."""

import torch

torch.cuda._sleep(10**13)
torch.cuda.synchronize()
