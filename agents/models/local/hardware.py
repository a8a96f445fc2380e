"""The best device of this machine, and the best precision for it."""

import platform

import torch


def choose_device(asked: str) -> torch.device:
    best = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    device = best if asked == "auto" else torch.device(asked)
    if device.type not in ("cpu", best.type):
        raise ValueError(f"this machine has no {device.type} device that torch can use.")
    return device


def choose_precision(asked: str, device: torch.device) -> str:
    has_int8 = device.type == "cpu" and platform.machine().lower() in ("x86_64", "amd64")
    if asked == "int8" and not has_int8:
        raise ValueError("int8 runs on x86 CPUs only.")
    if asked != "auto":
        return asked
    if device.type == "cpu":
        return "int8" if has_int8 else "float32"
    old_gpu = device.type == "cuda" and not torch.cuda.is_bf16_supported(including_emulation=False)
    return "float16" if old_gpu else "bfloat16"
