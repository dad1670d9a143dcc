"""The per-pair options that the user provides in addition to the pair's files, and their parsers."""

import ast
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from kernelpair.model.errors import InputError

FLOAT_DTYPES = ("float32", "float16", "bfloat16", "float64")
AUTOCAST_DTYPES = ("float16", "bfloat16")
_OTHER_DTYPES = ("int64", "int32", "int16", "int8", "uint8", "bool", "complex64")
_DTYPE_ALIASES = {"half": "float16", "float": "float32", "double": "float64", "long": "int64", "int": "int32"}
_TENSOR_SPEC = re.compile(
    r"[(\[]?(?P<shape>\d+(?:\s*[x×,]\s*\d+)*|(?<=[(\[])),?[)\]]?(?P<rest>(?::[^:]+){0,2})"
)
_FILE_SPEC = re.compile(r"(?P<path>.+\.(?:safetensors|pt|pth|bin))(?::(?P<key>[^/]+))?", re.IGNORECASE)

Domain = str | tuple[float, float]
"""`given`, `positive`, or a range."""


@dataclass(frozen=True)
class Setup:
    entry: str = ""
    """The reference's class or function."""
    kernel_entry: str = ""
    inputs: tuple[str, ...] = ()
    """One spec for each argument, in the syntax that `generate_input_code` parses."""
    init: str = ""
    """The constructor's arguments, as they would be written between its parentheses."""
    weights: str = ""
    dtype: str = ""
    autocast: str = ""
    rtol: str = ""
    atol: str = ""
    """If `rtol` or `atol` is set, `atol + rtol * |expected|` is the only tolerance of an element."""
    domain: str = ""
    """The inputs that the kernel supports: `given`, `positive` or `LOW..HIGH`, each optionally after `ARG=`.

    Entries are separated by spaces. An empty string allows all inputs.
    """
    resize: str = ""
    """A sweep point, as `AXIS=SIZE`. AXIS is a dimension size of the provided inputs or a constant's name."""
    train: bool = False
    eval: bool = False
    inplace: tuple[str, ...] = ()
    """The arguments that the kernel may overwrite, by name or index."""

    @property
    def sweep_point(self) -> tuple[str, int] | None:
        axis, _, size = self.resize.partition("=")
        return (axis, int(size)) if size.isdecimal() else None

    @property
    def tolerance(self) -> tuple[float, float] | None:
        return (_parse_tolerance(self.rtol), _parse_tolerance(self.atol)) if self.rtol or self.atol else None

    @property
    def domains(self) -> dict[str, Domain]:
        """The domain of each argument. The default domain has the empty key."""
        domains: dict[str, Domain] = {}
        for item in re.sub(r"\s*(=|\.\.)\s*", r"\1", self.domain).replace(",", " ").split():
            argument, _, value = item.rpartition("=")
            if argument in domains:
                raise InputError(f"The domain of {argument or 'the inputs'} is set twice in {self.domain!r}.")
            domains[argument] = value if value in ("given", "positive") else _parse_range(value)
        return domains

    @property
    def forced_training(self) -> bool | None:
        """True for `train`, False for `eval`, and None if neither is set."""
        return self.train if self.train or self.eval else None

    @property
    def has_float_range(self) -> bool:
        return any("uniform_" in (generate_input_code(spec) or "") for spec in self.inputs)

    @property
    def files(self) -> tuple[str, ...]:
        return tuple(file[0] for spec in (*self.inputs, self.weights) if (file := parse_tensor_file(spec)))

    def __str__(self) -> str:
        set_fields = {
            name: " ".join(value) if isinstance(value, tuple) else value
            for name, value in vars(self).items()
            if value
        }
        return "; ".join(
            name if value is True else f"{name.replace('_', ' ')} {value}"
            for name, value in set_fields.items()
        )

    def normalize(self) -> Self:
        """Return a validated copy with absolute paths, since workers have a different working directory."""
        try:
            ast.parse(f"f({self.init})", mode="eval")
        except SyntaxError as error:
            raise InputError(f"The constructor arguments in init are not Python: {self.init!r}.") from error
        if self.weights and not _FILE_SPEC.fullmatch(self.weights):
            raise InputError(f"weights must be a .safetensors, .pt, .pth or .bin file, got {self.weights}.")
        for spec in self.inputs:
            generate_input_code(spec)
        _ = self.tolerance, self.domains
        if self.train and self.eval:
            raise InputError("Set either train or eval, not both.")
        return replace(
            self,
            inputs=tuple(map(_make_spec_absolute, self.inputs)),
            inplace=tuple(" ".join(self.inplace).replace(",", " ").split()),
            weights=_make_spec_absolute(self.weights),
            dtype=self.dtype and _parse_dtype(self.dtype, FLOAT_DTYPES),
            autocast=self.autocast and _parse_dtype(self.autocast, AUTOCAST_DTYPES),
        )


def parse_tensor_file(spec: str) -> tuple[str, str | None] | None:
    """Return the path and the key in `PATH[:KEY]`, or None if `spec` does not name a tensor file."""
    match = _FILE_SPEC.fullmatch(spec)
    return match and (match["path"], match["key"])


def generate_input_code(spec: str) -> str | None:
    """Return the Python expression for `spec`, or None if `spec` names a file.

    Examples of `spec` are `4x128`, `4x128:float16`, `32:int64:0..1000`, `0.5` and `=7`.
    """
    spec = spec.strip()
    if parse_tensor_file(spec):
        return None
    if not (match := _TENSOR_SPEC.fullmatch(spec)):
        try:
            return repr(ast.literal_eval(spec.removeprefix("=").strip()))
        except (ValueError, SyntaxError, TypeError) as error:
            raise InputError(
                f"Cannot read the input {spec!r}. Expected a shape such as 4x128, 4x128:float16 or "
                "32:int64:0..1000, a value such as 0.5 or =7, or a .safetensors or .pt file."
            ) from error
    shape = [int(size) for size in re.findall(r"\d+", match["shape"])]
    dtype, value_range = "float32", None
    for part in match["rest"].split(":")[1:]:
        if ".." in part:
            value_range = _parse_range(part)
        else:
            dtype = _parse_dtype(part, FLOAT_DTYPES + _OTHER_DTYPES)
    if "int" in dtype or dtype == "bool":
        low, high = value_range or (0, 2)
        return f"torch.randint({int(low)}, {int(high)}, {shape}, dtype=torch.{dtype})"
    if value_range:
        return f"torch.empty({shape}, dtype=torch.{dtype}).uniform_({value_range[0]}, {value_range[1]})"
    return f"torch.randn({shape}, dtype=torch.{dtype})"


def parse_positive_integers(text: str) -> tuple[int, ...]:
    parts = text.replace(",", " ").split()
    if not all(part.isdecimal() and len(part) < 10 and int(part) for part in parts):
        raise InputError(f"Cannot read {text!r}. Expected positive integers, such as 64,128.")
    return tuple(map(int, parts))


def _parse_tolerance(text: str) -> float:
    with suppress(ValueError):
        if 0 <= (tolerance := float(text or 0)) < float("inf"):
            return tolerance
    raise InputError(f"A tolerance must be a non-negative number, such as 1e-3, got {text!r}.")


def _parse_range(text: str) -> tuple[float, float]:
    try:
        low, high = map(float, text.split(".."))
    except ValueError:
        low = high = 0
    if not -float("inf") < low < high < float("inf"):
        raise InputError(f"Cannot read the range {text!r}. Expected LOW..HIGH, such as 0..1000.")
    return low, high


def _parse_dtype(text: str, allowed: tuple[str, ...]) -> str:
    name = text.strip().lower().removeprefix("torch.")
    name = _DTYPE_ALIASES.get(name) or re.sub(r"^i(?=\d)", "int", re.sub(r"^(b?)fp?(?=\d)", r"\1float", name))
    if name not in allowed:
        raise InputError(f"Unknown dtype {text!r}: use one of {', '.join(allowed)}.")
    return name


def _make_spec_absolute(spec: str) -> str:
    if not (file := parse_tensor_file(spec.strip())):
        return spec
    path, key = Path(file[0]).expanduser().absolute(), file[1]
    if not path.is_file():
        raise InputError(f"{file[0]} does not exist.")
    return f"{path}:{key}" if key else str(path)
