"""Resolves `Settings.device` to a list of devices."""

from kernelpair.model.device import TARGETS, Device, Environment
from kernelpair.model.errors import InputError, SetupError
from kernelpair.model.settings import Settings


def choose_devices(settings: Settings, environment: Environment) -> list[Device]:
    gpus = environment.gpus
    if settings.device == "cpu" or (settings.device == "auto" and not gpus):
        return [Device("cpu", TARGETS[settings.target])]
    index_text = settings.device.partition(":")[2] or "0"
    indices = range(len(gpus) or 1) if index_text == "all" else sorted(set(map(int, index_text.split(","))))
    if indices[-1] < len(gpus):
        if settings.execution_host and environment.toolchain_problem:  # `doctor` has not run on a remote host
            raise SetupError(environment.toolchain_problem)
        return [gpus[index] for index in indices]
    reason = f"this machine has {', '.join(gpu.id for gpu in gpus)}" if gpus else environment.no_gpu_reason
    raise InputError(f"There is no device cuda:{indices[-1]}: {reason}.")
