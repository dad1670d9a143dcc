"""Saves a reproducer: a script that embeds both sources and repeats a failed check."""

import json
import re
import textwrap
from dataclasses import replace
from pathlib import Path, PurePath
from pprint import pformat
from string import Template

from kernelpair.formats.source_index import SourceIndex
from kernelpair.model.errors import InputError
from kernelpair.model.pair import ProgramKind, Side
from kernelpair.model.result import Result
from kernelpair.model.setup import Setup
from kernelpair.store.atomic import check_not_an_input, open_atomic
from kernelpair.store.schema import compact_codec

_STANDALONE_TEMPLATE_PATH = Path(__file__).with_name("reproduction_template.txt")
_TRANSFORMS_PATH = Path(__file__).parents[1] / "evaluator/transforms.py"
"""Embedded as text, so that a script derives its inputs and weights with the check's own code."""
_SHIMS = {
    "triton_heuristics import grid": """
import torch._inductor.runtime.triton_heuristics as heuristics  # torch 2.5 had `grid`

heuristics.grid = lambda *sizes: lambda meta: tuple(
    -(-size // meta.get(block, 1)) for size, block in zip(sizes[::-1], ("XBLOCK", "YBLOCK", "ZBLOCK"))
)
""",
    "_paritybench_helpers": """
config = type("Config", (dict,), {"__getattr__": dict.get})
sys.modules["_paritybench_helpers"] = types.SimpleNamespace(_mock_config=config)
""",
}
_API_TEMPLATE = """{heading}
from kernelpair.api import rerun

PAIR = {pair}

result = rerun(PAIR, seed={seed}, backward={backward})
print(result)
raise SystemExit(result.verdict != "correct")
"""


def can_reproduce(result: Result) -> bool:
    kinds = (result.pair.reference.kind, result.pair.kernel.kind)
    return result.failure is not None and ProgramKind.LIVE not in kinds


def save_reproduction(result: Result, path: Path | str) -> None:
    if not can_reproduce(result):
        raise InputError(f"{result.pair.name} has no failed check to reproduce.")
    check_not_an_input(Path(path), result.pair.files)
    with open_atomic(Path(path)) as file:
        file.write(
            _format_standalone_script(result) if _can_run_standalone(result) else _format_api_script(result)
        )


def _can_run_standalone(result: Result) -> bool:
    """Return whether the failure can be reproduced without kernelpair.

    That requires two classes and `get_inputs`, which unpatched Triton can run on the device of `result`.
    """
    pair, text = result.pair, "".join(source.text for source in result.pair.sources)
    assert result.failure is not None
    programs, recipe = (pair.reference, pair.kernel), result.failure.recipe
    return (
        bool(recipe.is_standalone and recipe.input_seeds)
        and all(re.fullmatch(r"input\[\d+\]", name) for name in recipe.input_transforms)
        and not result.has_backward
        and replace(
            pair.setup, entry="", kernel_entry="", rtol="", atol="", domain="", train=False, eval=False
        )
        == Setup()
        and all(
            program.kind is ProgramKind.CODE and program.entry in SourceIndex(program.source).classes
            for program in programs
        )
        and "def get_inputs" in text
        and not re.search(r"Parameter\(torch\.(empty|\w*Tensor)\(", text)  # kernelpair initializes these
        and (
            result.device.is_gpu
            or not re.search(r"cuda|libdevice|bfloat16|float[48]|autotune|\bfor .*range", text)
        )
    )


def _format_heading(result: Result, requirements: str) -> str:
    reason = result.outcome.reason if result.outcome else ""
    text = f"{result.pair.name}, checked on {result.device.checked_on}: {reason}"
    printable_text = "".join(character if character.isprintable() else " " for character in text)
    # A comment on the first two lines could declare an encoding.
    lines = [f"Repeats a failed check. It needs {requirements}, and exits with 1 until the bug is fixed.", ""]
    return "".join(f"# {line}".rstrip() + "\n" for line in (*lines, *textwrap.wrap(printable_text, 106)))


def _format_api_script(result: Result) -> str:
    pair = pformat(
        json.loads(compact_codec.dumps(replace(result.pair, baseline=None))), width=110, sort_dicts=False
    )
    return _API_TEMPLATE.format(
        heading=_format_heading(result, "kernelpair"),
        pair=pair,
        seed=result.settings.seed,
        backward=result.has_backward,
    )


def _format_standalone_script(result: Result) -> str:
    assert result.failure is not None
    pair, recipe = result.pair, result.failure.recipe
    names = {source: f"<{side.name.lower()}>" for side in Side if (source := pair.get_program(side).source)}
    directories = {
        str(PurePath(source.path).parent) for source in names if PurePath(source.path).is_absolute()
    }
    constants = {
        **{
            side.value.upper(): (names[pair.get_program(side).source], pair.get_program(side).entry)
            for side in Side
        },
        "SOURCE_DIRECTORIES": sorted(directories),
        "SEED": result.settings.seed,
        "IS_TRAINING": recipe.is_training,
        "INPUT_SEEDS": recipe.input_seeds,
        "INPUT_TRANSFORMS": {name: vars(each) for name, each in recipe.input_transforms.items()},
        "WEIGHT_SEED": recipe.weight_seed,
        "CHANGED_WEIGHTS": recipe.changed_weights,
        "SIGN_FLIPPED_WEIGHTS": recipe.sign_flipped_weights,
        "COPIED_WEIGHTS": recipe.copied_weights,
        "CALLS_BEFORE": recipe.prior_call_count,
        "RTOL": recipe.tolerance[0],
        "ATOL": recipe.tolerance[1],
    }
    lines = [f"{name} = {value!r}" for name, value in constants.items()] + [f"FILL = float({recipe.fill!r})"]
    return Template(_STANDALONE_TEMPLATE_PATH.read_text()).substitute(
        heading=_format_heading(result, "only torch and Triton"),
        sources="\n".join(
            f"    {name!r}: {_format_string_literal(source.text)}," for source, name in names.items()
        ),
        constants="\n".join(lines),
        transforms=_TRANSFORMS_PATH.read_text().partition("import torch\n")[2].strip(),
        shims="".join(
            shim for marker, shim in _SHIMS.items() if any(marker in source.text for source in names)
        ),
    )


def _format_string_literal(text: str) -> str:
    """Return a string literal for `text`, triple-quoted if possible so that it is readable and editable."""
    for quotes in ("'''", '"""'):
        if quotes not in text and text.replace("\n", "").replace("\t", "").isprintable():
            return f"r{quotes}{text}\n{quotes}"
    return repr(text)
