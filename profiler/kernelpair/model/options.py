"""The one declaration of the options that the command line and the API share.

Each key is an API keyword, and gives the flag `--key`. Its `Option` holds the help text and converts a value.
"""

import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache
from numbers import Integral, Real
from os import PathLike
from typing import Annotated, Any, TypedDict, get_type_hints

from kernelpair.model.device import TARGETS
from kernelpair.model.errors import InputError
from kernelpair.model.execution_host import ExecutionHost, resolve_host
from kernelpair.model.settings import (
    DEFAULT_TIMEOUT_S,
    SLOW_BUILD_TIMEOUT_S,
    Settings,
    TimingOptions,
    check_settings,
)
from kernelpair.model.setup import AUTOCAST_DTYPES, FLOAT_DTYPES, Setup

PathName = str | PathLike[str]
MAX_SEED = 2**31


class ValueKind(Enum):
    TEXT = auto()
    TEXTS = auto()
    """A repeatable flag. The API takes one value or several."""
    FLAG = auto()
    SWITCH = auto()
    """`--key` or `--no-key`, with a default that depends on the run."""
    SECONDS = auto()
    INTEGER = auto()


@dataclass(frozen=True)
class Option:
    help: str
    metavar: str = ""
    kind: ValueKind = ValueKind.TEXT
    flag: str = ""
    """Set only if it is not `--key`."""
    limits: tuple[int, int] = (0, sys.maxsize)

    def convert_value(self, key: str, value: Any) -> Any:
        match self.kind:
            case ValueKind.TEXT:
                return str(value)
            case ValueKind.TEXTS if isinstance(value, Mapping):  # such as {"beta": (0, 1)} for beta=0..1
                return tuple(f"{name}={'..'.join(convert_to_strings(each))}" for name, each in value.items())
            case ValueKind.TEXTS:
                return convert_to_strings(value)
            case ValueKind.FLAG | ValueKind.SWITCH:
                return bool(value)
            case ValueKind.INTEGER:
                return check_integer(key, value, *self.limits)
        if not isinstance(value, Real):
            raise InputError(f"{key} must be a number of seconds, got {value!r}.")
        return float(value)


def _declare_flag(help_text: str) -> Option:
    return Option(help_text, kind=ValueKind.FLAG)


_Texts = str | Iterable[object]


class SelectionOptions(TypedDict, total=False):
    """Which of the discovered pairs run, and on which inputs."""

    reference: Annotated[PathName | None, Option("Pair each PATH with this reference.", "MODULE.py")]
    rows: Annotated[_Texts, Option("Select only this pair.", "ID|NAME", ValueKind.TEXTS, "--row")]
    limit: Annotated[
        int | None, Option("Select the first N pairs.", "N", ValueKind.INTEGER, limits=(1, sys.maxsize))
    ]
    columns: Annotated[Any, Option("A dataset's code columns. One may be empty.", "MODULE,KERNEL")]
    inputs: Annotated[
        Any,
        Option(
            "One argument: 4x128, 4x128:float16, 32:int64:0..1000, 0.5, =7, or a .safetensors or .pt file.",
            "SPEC",
            ValueKind.TEXTS,
            "--input",
        ),
    ]


class PairOptions(TypedDict, total=False):
    """How a pair is built and checked. Each key is a field of `Setup`."""

    entry: Annotated[str, Option("The reference's class or function.", "NAME")]
    kernel_entry: Annotated[str, Option("The kernel's class or function.", "NAME")]
    init: Annotated[str, Option("The constructor's arguments: '128, eps=1e-5'.", "ARGS")]
    weights: Annotated[PathName, Option("A state dict, as .safetensors or .pt.", "FILE")]
    dtype: Annotated[object, Option("Cast weights and inputs.", "|".join(FLOAT_DTYPES))]
    autocast: Annotated[object, Option("Run under autocast.", "|".join(AUTOCAST_DTYPES))]
    rtol: Annotated[float | str, Option("Replace the derived tolerance with this relative one.", "X")]
    atol: Annotated[float | str, Option("Replace the derived tolerance with this absolute one.", "X")]
    domain: Annotated[
        _Texts | Mapping[object, object],
        Option(
            "Restrict the tested values, for all inputs or for one argument.",
            "[ARG=]given|positive|LOW..HIGH",
            ValueKind.TEXTS,
        ),
    ]
    train: Annotated[bool, _declare_flag("Check and time in training mode only.")]
    eval: Annotated[bool, _declare_flag("Check and time in eval mode only.")]
    inplace: Annotated[_Texts, Option("The kernel may overwrite this argument.", "ARG", ValueKind.TEXTS)]


class HostOptions(TypedDict, total=False):
    python: Annotated[
        PathName | None, Option("Run in this Python interpreter, with its torch and Triton.", "PATH")
    ]
    host: Annotated[str | None, Option("Run on this ssh host.", "NAME")]
    ray: Annotated[str | None, Option("Run on every GPU of this Ray cluster.", "ADDRESS")]


class RunOptions(HostOptions, total=False):
    """The options of every command that runs pairs."""

    device: Annotated[
        object,
        Option(
            f"Where to run. cuda:0,1 and cuda:all distribute the pairs.  [default: {Settings.device}]",
            "auto|cpu|cuda:N",
        ),
    ]
    target: Annotated[
        str, Option(f"The GPU to compile for on the CPU.  [default: {Settings.target}]", "|".join(TARGETS))
    ]
    backward: Annotated[bool, _declare_flag("Check the gradients too, and time forward plus backward.")]
    budget: Annotated[
        float | None,
        Option("The maximum sampling time, for each timer and implementation.", "SECONDS", ValueKind.SECONDS),
    ]
    timeout: Annotated[
        float | None,
        Option(
            f"Per pair.  [default: {DEFAULT_TIMEOUT_S:g}, or {SLOW_BUILD_TIMEOUT_S:g} for a slow build]",
            "SECONDS",
            ValueKind.SECONDS,
        ),
    ]
    seed: Annotated[int, Option("Seeds inputs and weights.", "N", ValueKind.INTEGER, limits=(0, MAX_SEED))]


class MeasurementOptions(TypedDict, total=False):
    """What is measured beyond the times of the reference and the kernel."""

    compile: Annotated[bool, _declare_flag("Also time torch.compile of the reference.")]
    max_autotune: Annotated[bool, _declare_flag("Also time torch.compile in its max-autotune mode.")]
    cuda_graph: Annotated[bool, _declare_flag("Also time both implementations replayed as CUDA graphs.")]
    sustain: Annotated[
        float | None,
        Option(
            "Run each implementation this long for power, energy and clocks.", "SECONDS", ValueKind.SECONDS
        ),
    ]
    inspect: Annotated[
        bool,
        Option(
            "Add SASS, allocations, the roofline and achieved occupancy.  [default: for a single pair]",
            kind=ValueKind.SWITCH,
        ),
    ]
    replay: Annotated[_Texts, Option("Measure this GPU kernel's occupancy too.", "KERNEL", ValueKind.TEXTS)]


class ProfileOptions(PairOptions, RunOptions, MeasurementOptions, total=False):
    """The keywords of the API functions that take one pair."""


class BatchOptions(SelectionOptions, ProfileOptions, total=False):
    """The keywords of the API functions that take paths."""


@cache
def get_declarations(group: type) -> dict[str, Option]:
    return {key: hint.__metadata__[0] for key, hint in get_type_hints(group, include_extras=True).items()}


def get_flag(key: str, option: Option) -> str:
    return option.flag or f"--{key.replace('_', '-')}"


def build_host(options: Mapping[str, Any]) -> ExecutionHost:
    return resolve_host(**_convert_values(HostOptions, options))


def build_settings(options: Mapping[str, Any], *, inspects_by_default: bool = False) -> Settings:
    values = _convert_values(RunOptions, options) | _convert_values(MeasurementOptions, options)
    timing = TimingOptions(
        compile=values.get("compile", False),
        max_autotune=values.get("max_autotune", False),
        cuda_graph=values.get("cuda_graph", False),
        budget_s=values.get("budget"),
        sustain_s=values.get("sustain"),
    )
    settings = Settings(
        **{key: values[key] for key in ("device", "target", "seed", "replay", "backward") if key in values},
        timeout_s=values.get("timeout"),
        timing=timing,
        inspect=values.get("inspect", inspects_by_default or bool(values.get("replay"))),
        execution_host=build_host(options),
    )
    check_settings(settings)
    return settings


def build_setup(input_specs: Iterable[str], options: Mapping[str, Any]) -> Setup:
    values = _convert_values(PairOptions, options)
    values["domain"] = " ".join(values.get("domain", ()))
    return Setup(inputs=tuple(input_specs), **values).normalize()


def format_setup_flags(setup: Setup) -> list[str]:
    """Return the command-line arguments from which `build_setup` makes `setup`."""
    arguments = []
    for key, option in {
        "inputs": get_declarations(SelectionOptions)["inputs"],
        **get_declarations(PairOptions),
    }.items():
        value, flag = getattr(setup, key), get_flag(key, option)
        if value:
            arguments += [flag] if value is True else [f"{flag}={each}" for each in convert_to_tuple(value)]
    return arguments


def convert_to_tuple(values: Any) -> tuple[Any, ...]:
    """Accept None, one value or an iterable of values. A string is one value."""
    if values is None:
        return ()
    return tuple(values) if isinstance(values, Iterable) and not isinstance(values, str) else (values,)


def convert_to_strings(values: Any) -> tuple[str, ...]:
    return tuple(map(str, convert_to_tuple(values)))


def check_integer(name: str, value: object, minimum: int, maximum: int) -> int:
    if not (isinstance(value, Integral) and minimum <= int(value) <= maximum):
        raise InputError(f"{name} must be an integer from {minimum} to {maximum:,}, got {value!r}.")
    return int(value)


def _convert_values(group: type, options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the converted values of the keys of `group`. A value of None counts as absent."""
    declarations = get_declarations(group).items()
    return {
        key: each.convert_value(key, options[key])
        for key, each in declarations
        if options.get(key) is not None
    }
