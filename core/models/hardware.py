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
    int8: bool = False
    """Whether an encoder may multiply in 8 bits, where that keeps its vectors."""

    @property
    def arithmetic(self) -> str:
        return f"{self.precision}/int8" if self.int8 else self.precision

    @property
    def identity(self) -> dict[str, object]:
        """What a cached result depends on."""
        return {"precision": self.arithmetic, "device": self.device.split(":")[0]}

    @property
    def on_cpu(self) -> bool:
        return self.device == "cpu"

    @property
    def whole(self) -> Work:
        """The kind of work that takes all of this device."""
        return "exclusive" if self.on_cpu else "accelerator"

    @property
    def shared(self) -> Work:
        """The kind of work of which several threads run at once on this device."""
        return "native" if self.on_cpu else "feeding"

    @property
    def dtype(self) -> torch.dtype:
        import torch

        return torch.bfloat16 if self.precision == "bf16" else torch.float32


@cache
def cpu_flags() -> frozenset[str]:
    info = Path("/proc/cpuinfo")
    return frozenset(info.read_text().split("\n\n")[0].split() if info.exists() else ())


def has_vnni() -> bool:
    """Whether the CPU sums products of bytes in 32 bits."""
    return bool({"avx512_vnni", "avx_vnni"} & cpu_flags())


def has_amx() -> bool:
    """Whether the CPU has a matrix unit for bf16."""
    return "amx_bf16" in cpu_flags()


def choose_hardware(machine: Machine, int8: bool = False) -> Hardware:
    """`int8` says that the model would gain from 8-bit products."""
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
    # With AMX, bf16 products take too little of the time for rounding to pay.
    int8 = int8 and device == "cpu" and has_vnni() and not has_amx()
    return Hardware(device, "bf16" if fast else "fp32", int8)


def _accelerator() -> str | None:
    if not (shutil.which("nvidia-smi") or shutil.which("rocm-smi") or platform.mac_ver()[0]):
        return None
    import torch

    found = torch.accelerator.current_accelerator(check_available=True)
    return found.type if found else None
