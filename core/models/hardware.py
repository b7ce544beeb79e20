"""Choosing a device and precision. On a plain CPU this imports no torch."""

import platform
import shutil
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from ..engine import Work
from ..errors import PairsmithError
from ..machine import Machine

if TYPE_CHECKING:
    import torch


@dataclass(frozen=True)
class Hardware:
    device: str
    precision: str

    @property
    def on_cpu(self) -> bool:
        return self.device == "cpu"

    @property
    def whole(self) -> Work:
        """The kind of work that takes all of this device."""
        return "exclusive" if self.on_cpu else "accelerator"

    @property
    def dtype(self) -> "torch.dtype":
        import torch

        return torch.bfloat16 if self.precision == "bf16" else torch.float32


@cache
def cpu_flags() -> frozenset[str]:
    info = Path("/proc/cpuinfo")
    return frozenset(info.read_text().split("\n\n")[0].split() if info.exists() else ())


def choose_hardware(machine: Machine) -> Hardware:
    device = machine.device
    if device == "auto":
        device = _accelerator() or "cpu"
    elif device != "cpu" and machine.engine == "local" and device.split(":")[0] != _accelerator():
        raise PairsmithError(f"--device {device}: torch finds no such device. Use --device cpu.")
    if machine.precision != "auto":
        return Hardware(device, machine.precision)
    if device.startswith("cuda"):
        import torch

        fast = torch.cuda.is_available() and torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        fast = device == "cpu" and bool({"avx512_bf16", "amx_bf16"} & cpu_flags())
    return Hardware(device, "bf16" if fast else "fp32")


def _accelerator() -> str | None:
    if not (shutil.which("nvidia-smi") or shutil.which("rocm-smi") or platform.mac_ver()[0]):
        return None
    import torch

    found = torch.accelerator.current_accelerator(check_available=True)
    return found.type if found else None
