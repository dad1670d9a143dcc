"""Builds one-file pairs from code fragments, and compares their verdicts with the expected ones."""

from dataclasses import dataclass, field
from textwrap import dedent, indent

from kernelpair.formats.discover import discover
from kernelpair.model.setup import Setup
from support import ELEMENTWISE, IMPORTS, run_entries, write_files

ROW_KERNEL = """
@triton.jit
def row_kernel(x_ptr, y_ptr, n, BLOCK: tl.constexpr):
    row, i = tl.program_id(0), tl.arange(0, BLOCK)
{body}

def launch_rows(x, y):
    row_kernel[(x.shape[0],)](x, y, x.shape[1], BLOCK=triton.next_power_of_2(x.shape[1]))
    return y
"""


@dataclass(frozen=True)
class Case:
    """`reference` and `kernel` are bodies of `forward`, or expressions that it returns."""

    verdict: str
    reference: str
    kernel: str
    inputs: str = "torch.randn(4, 100)"
    parameters: str = "x"
    init: str = ""
    kernel_init: str | None = None
    """Defaults to `init`."""
    code: str = ""
    """Source code that precedes the classes."""
    epilogue: str = ""
    reason: str = ""
    """A substring of the expected reason."""
    skipped: str | None = None
    """A substring of the name of a check that is expected to be skipped, or "" if none may be."""
    setup: Setup = field(default_factory=Setup)
    needs_gpu: bool = False

    def format_source(self):
        kernel_init = self.init if self.kernel_init is None else self.kernel_init
        classes = (("Model", self.init, self.reference), ("ModelNew", kernel_init, self.kernel))
        return "\n".join(
            (
                f"{IMPORTS}import torch.nn.functional as F\n{dedent(self.code)}",
                *(format_class(name, init, self.parameters, forward) for name, init, forward in classes),
                f"def get_inputs():\n{format_body(self.inputs, 'return [{}]', 4)}\n",
                dedent(self.epilogue),
            )
        )


def format_body(text, template, width):
    text = dedent(text).strip()
    return indent(text if "return " in text else template.format(text), " " * width)


def format_class(name, init, parameters, forward):
    return (
        f"class {name}(nn.Module):\n    def __init__(self):\n        super().__init__()\n"
        f"{format_body(init, '{}', 8)}\n\n"
        f"    def forward(self, {parameters}):\n{format_body(forward, 'return {}', 8)}\n"
    )


def format_elementwise_kernel(expression):
    """Return the source of `launch(x)`, which stores `expression` of `x` and its index `i`."""
    return ELEMENTWISE.format(expression=expression)


def format_row_kernel(body):
    """Return the source of `launch_rows(x, y)`, which runs `body` for each `row`, with column indices `i`."""
    return ROW_KERNEL.format(body=indent(dedent(body).strip(), "    "))


def run_cases(engine, directory, cases, device, **settings):
    cases = {name: case for name, case in cases.items() if device != "cpu" or not case.needs_gpu}
    paths = write_files(directory, {f"{name}.py": case.format_source() for name, case in cases.items()})
    entries = [
        discover([path], setup=case.setup).select_runnable().entries[0]
        for path, case in zip(paths, cases.values(), strict=True)
    ]
    return dict(zip(cases, run_entries(engine, entries, device=device, **settings), strict=True))


def find_unexpected_results(engine, directory, cases, device, **settings):
    """Return the reported outcome of each case that did not get its expected result, keyed by name."""
    unexpected_results = {}
    for name, result in run_cases(engine, directory, cases, device, **settings).items():
        case, outcome = cases[name], result.outcome
        skipped = "; ".join(probe.name for probe in result.skipped_checks)
        has_skipped = case.skipped is None or (case.skipped in skipped if case.skipped else not skipped)
        if outcome.verdict != case.verdict or case.reason not in outcome.reason or not has_skipped:
            unexpected_results[name] = (
                f"{outcome.verdict}: {outcome.reason} Skipped: {skipped}. {outcome.traceback}"
            )
    return unexpected_results
