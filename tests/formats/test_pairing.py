"""Discovery pairs the reference and the kernel that the user passed."""

from pathlib import Path

import pytest

from kernelpair.formats.discover import discover
from kernelpair.model.errors import InputError
from kernelpair.model.setup import Setup
from support import (
    DATA,
    ELEMENTWISE,
    IMPORTS,
    format_kernel_source,
    format_pair_source,
    format_reference_source,
    get_verdict,
    run_paths,
    write_files,
)

MODULE = format_reference_source()
LAUNCHER = IMPORTS + ELEMENTWISE.format(expression="2 * x")
INPUTS = "\ndef get_inputs():\n    return [torch.rand(4)]\n"
NAIVE = "import torch\ndef naive_loop(x): return x + x\ndef naive_chunk(x): return 2 * x\n"


def describe_pairs(paths, reference=None, **setup):
    pairs = (entry.read() for entry in discover(paths, reference, Setup(**setup)).select_runnable().entries)
    return [
        " ".join(
            f"{Path(program.source.path).name}:{program.entry}" for program in (pair.reference, pair.kernel)
        )
        for pair in pairs
    ]


@pytest.mark.parametrize("is_directory", [False, True])
@pytest.mark.parametrize(
    ("reference_name", "kernel_name"),
    [
        ("module.py", "kernel.py"),
        ("leaky.py", "attempt.py"),
        ("relu.py", "relu_triton_v2.py"),
        ("problems/relu.py", "answers/relu.py"),
        ("reference.py", "answers/first.py"),
    ],
)
def test_reference_file_overrides_copy_in_kernel_file(tmp_path, reference_name, kernel_name, is_directory):
    paths = write_files(tmp_path, {kernel_name: format_pair_source(), reference_name: MODULE})
    (entry,) = discover([tmp_path] if is_directory else paths).entries
    assert [entry.file, entry.reference_file] == list(map(str, paths))


@pytest.mark.parametrize(
    ("kernel", "entry"),
    [
        (format_kernel_source() + INPUTS, "ModelNew"),
        (format_reference_source(name="Copy") + format_kernel_source(name="CopyNew"), "CopyNew"),
        (LAUNCHER + "\ndef torch_double(x): return 3 * x\n" + INPUTS, "launch"),
        (format_kernel_source(name="Model") + INPUTS, "Model"),
        (format_reference_source("return 3 * x"), "Model"),
    ],
    ids=["inputs", "renamed class", "function", "edited copy", "edited copy without triton"],
)
def test_kernel_file_with_own_definitions_is_compared_with_reference_file(tmp_path, kernel, entry):
    paths = write_files(tmp_path, {"module.py": MODULE, "kernel.py": kernel})
    assert describe_pairs(paths) == describe_pairs([tmp_path]) == [f"module.py:Model kernel.py:{entry}"]


def test_kernel_class_with_own_inputs_and_no_triton_import_is_a_kernel(tmp_path):
    kernel = "import torch\nclass ModelNew(torch.nn.Module):\n    def forward(self, x): return x\n" + INPUTS
    paths = write_files(tmp_path, {"a.py": MODULE, "b.py": kernel})
    assert describe_pairs(paths) == describe_pairs([tmp_path]) == ["a.py:Model b.py:ModelNew"]


def test_module_passed_first_is_reference_of_every_kernel(tmp_path):
    paths = write_files(
        tmp_path, {"leaky.py": MODULE, "a.py": format_pair_source(), "b.py": format_pair_source()}
    )
    assert describe_pairs(paths) == ["leaky.py:Model a.py:ModelNew", "leaky.py:Model b.py:ModelNew"]


def test_complete_pairs_beside_unrelated_module_stay_separate_and_are_reported(tmp_path):
    write_files(
        tmp_path,
        {"leaky_relu.py": format_pair_source(), "relu.py": MODULE, "softmax.py": format_pair_source()},
    )
    discovery = discover([tmp_path])
    assert [entry.reference_file for entry in discovery.entries] == ["", "", ""]
    assert "use --reference relu.py" in discovery.skipped[0].reason


def test_inputs_and_constructor_arguments_come_from_reference_file(engine, tmp_path):
    module = format_reference_source("return self.slope * x") + "\ndef get_init_inputs():\n    return [3]\n"
    module = module.replace("__init__(self)", "__init__(self, slope)").replace("pass", "self.slope = slope")
    kernel = (module + format_kernel_source()).replace("[3]", "[2]").replace("(4, 100)", "(1, 1)")
    kernel = kernel.replace("__init__(self)", "__init__(self, slope)")
    (result,) = run_paths(engine, write_files(tmp_path, {"module.py": module, "kernel.py": kernel}))
    assert (get_verdict(result), result.inputs[0].shape) == ("incorrect", (4, 100))


@pytest.mark.parametrize("is_directory", [False, True])
@pytest.mark.parametrize(
    "kernel",
    [LAUNCHER, "from library import (\n    other,\n    launch,\n)\n", "def launch(x): return x + x\n"],
    ids=["triton", "imported", "plain"],
)
def test_explicit_entries_select_their_files(tmp_path, kernel, is_directory):
    paths = write_files(tmp_path, {"recurrent.py": kernel, "loops.py": f"import triton\n{NAIVE}"})
    pairs = describe_pairs(
        [tmp_path] if is_directory else paths, entry="naive_loop", kernel_entry="launch", inputs=("4",)
    )
    assert pairs == ["loops.py:naive_loop recurrent.py:launch"]


def test_entry_defined_in_both_files_selects_both_implementations(tmp_path):
    paths = write_files(tmp_path, {"a.py": NAIVE + "def launch(x): return 2 * x\n", "b.py": LAUNCHER})
    assert describe_pairs(paths, entry="launch", inputs=("4",)) == ["a.py:launch b.py:launch"]


def test_entries_select_another_triton_kernel_as_reference(tmp_path):
    paths = write_files(tmp_path, {"a.py": LAUNCHER.replace("launch", "chunked"), "b.py": LAUNCHER})
    pairs = describe_pairs(paths, entry="chunked", kernel_entry="launch", inputs=("4",))
    assert pairs == ["a.py:chunked b.py:launch"]


@pytest.mark.parametrize(
    ("text", "setup", "expected"),
    [
        (MODULE + "\ndef doubled(x): return x + x\n", {"kernel_entry": "doubled"}, "a.py:Model a.py:doubled"),
        (
            format_reference_source(name="Gold") + format_kernel_source(),
            {"entry": "Gold"},
            "a.py:Gold a.py:ModelNew",
        ),
        (format_kernel_source() + INPUTS, {"entry": "torch.relu"}, "a.py:torch.relu a.py:ModelNew"),
        (format_pair_source(), {"kernel_entry": "launch"}, "a.py:Model a.py:launch"),
    ],
)
def test_explicit_entry_in_one_file_is_used(tmp_path, text, setup, expected):
    assert describe_pairs(write_files(tmp_path, {"a.py": text}), **setup) == [expected]


@pytest.mark.parametrize("option", ["entry", "kernel_entry"])
@pytest.mark.parametrize(
    "text",
    [MODULE, format_pair_source(), LAUNCHER + INPUTS, (DATA / "inductor/torch_2_16.py").read_text()],
    ids=range(4),
)
def test_undefined_entry_is_rejected(tmp_path, text, option):
    with pytest.raises(InputError, match="does not define absent"):
        describe_pairs(write_files(tmp_path, {"a.py": text}), **{option: "absent"})


@pytest.fixture
def problem_directory(tmp_path):
    files = {
        "task.yml": "tests:\n  - {size: 4}\n",
        "reference.py": "def generate_input(size): ...\ndef ref_kernel(data): ...\n",
        "submission.py": "def custom_kernel(data): ...\n",
        "mine.py": LAUNCHER,
    }
    write_files(tmp_path / "problem", files)
    return tmp_path / "problem"


def test_gpu_mode_uses_named_file_with_kernel_entry(problem_directory):
    pairs = describe_pairs([problem_directory, problem_directory / "mine.py"], kernel_entry="launch")
    assert pairs == ["reference.py:ref_kernel mine.py:launch"]


def test_gpu_mode_reports_named_file_that_is_not_a_submission(problem_directory):
    (skipped,) = discover([problem_directory, problem_directory / "mine.py"]).skipped
    assert skipped.reason == "mine.py does not define custom_kernel."


def test_gpu_mode_uses_reference_option(problem_directory, tmp_path):
    other, module = write_files(
        tmp_path, {"other.py": (problem_directory / "reference.py").read_text(), "module.py": MODULE}
    )
    submission = problem_directory / "submission.py"
    assert describe_pairs([submission], other) == ["other.py:ref_kernel submission.py:custom_kernel"]
    assert describe_pairs([submission], module) == ["module.py:Model submission.py:custom_kernel"]
