from dataclasses import replace

import pytest
from click.testing import CliRunner

from kernelpair.analysis.regression import match_pairs
from kernelpair.api import (
    InputError,
    compare,
    pin,
    profile,
    profile_all,
    ranking,
    read_report,
    revisions,
    runs,
    write_report,
)
from kernelpair.cli.main import main
from kernelpair.examples import RECORDING
from kernelpair.model.timing import Contender
from kernelpair.reporting.comparison_text import describe_caveats
from kernelpair.store import history
from support import (
    ELEMENTWISE,
    IMPORTS,
    format_kernel_source,
    format_pair_source,
    format_reference_source,
    read_rows,
    scale_gpu_times,
    write_files,
)

LARGE_REFERENCE = format_reference_source(inputs="[torch.rand(2048, 2048)]")


@pytest.fixture(scope="module")
def recorded():
    return next(result for result in read_report(RECORDING) if result.pair.name == "matmul")


def invoke_compare(directory, old, new, *options):
    for name, result in (("old", old), ("new", new)):
        write_report([result], directory / f"{name}.json")
    return CliRunner().invoke(
        main, ["compare", str(directory / "old.json"), str(directory / "new.json"), *options]
    )


@pytest.mark.parametrize(
    ("factor", "options", "expected_exit_code", "expected_text"),
    [
        (1, (), 0, "pass: same"),
        (0.5, (), 0, "pass: faster"),
        (1.02, (), 0, "pass: "),
        (1.2, (), 1, "**fail: slower**"),
        (1.2, ("--threshold", "25"), 0, "within the threshold"),
        (1.2, ("--gate-on", "call"), 0, "on wall time per call"),
    ],
)
def test_reports_fail_only_on_significant_slowdown_above_threshold(
    recorded, tmp_path, factor, options, expected_exit_code, expected_text
):
    invocation = invoke_compare(
        tmp_path, recorded, scale_gpu_times(recorded, factor), "--csv", str(tmp_path / "out.csv"), *options
    )
    assert (invocation.exit_code, expected_text in invocation.stdout) == (expected_exit_code, True), (
        invocation.output
    )
    (row,) = read_rows(tmp_path / "out.csv")
    assert float(row["gpu_change_pct"]) == pytest.approx(100 * (factor - 1), abs=0.01)


def test_markdown_reports_environment_differences_and_escapes_user_text(recorded, tmp_path):
    device = replace(recorded.device, model=replace(recorded.device.model, name="<b>T4</b>"))
    pair = replace(recorded.pair, name="a|b `c` @team\n# d")
    other = replace(recorded, pair=pair, device=device, versions=replace(recorded.versions, triton="9.9"))
    text = invoke_compare(tmp_path, recorded, other).stdout
    assert r"then \<b\>T4\</b\>" in text
    assert "Different versions: triton 3.6.0, then 9.9" in text
    assert r"| `a\|b 'c' @team # d matmul.py` |" in text


def test_pairs_are_matched_by_file_and_then_by_name(recorded):
    def create_pairs(*files_and_names):
        return [replace(recorded.pair, file=file, name=name) for file, name in files_and_names]

    old = create_pairs(("/old/a/k.py", "M"), ("/old/b/k.py", "M"), ("/old/x.py", "X"), ("/old/gone.py", "G"))
    new = create_pairs(("/new/b/k.py", "M"), ("/new/a/k.py", "M"), ("/new/y.py", "X"), ("/new/more.py", "N"))
    assert match_pairs(old, new) == [(1, 0), (0, 1), (2, 2), (None, 3), (3, None)]
    with pytest.raises(InputError, match="no pair in common"):
        match_pairs(old[2:], new[:2])


def test_verdict_regression_fails_and_improvement_passes(device, tmp_path):
    correct, incorrect = write_files(
        tmp_path, {"right.py": format_pair_source(), "wrong.py": format_pair_source("x")}
    )
    regressions = compare(correct, incorrect, device=device)
    assert (regressions.passes, "correct → incorrect" in str(regressions)) == (False, True)
    incorrect_run, correct_run = (run.id for run in runs(2))
    assert compare(incorrect_run, correct_run).passes


def test_added_pair_fails_only_if_incorrect(tmp_path):
    texts = dict.fromkeys(("old/kept.py", "old/gone.py", "new/kept.py", "new/right.py"), format_pair_source())
    write_files(tmp_path, texts | {"new/wrong.py": format_pair_source("x")})
    comparisons = compare(tmp_path / "old", tmp_path / "new", device="cpu")
    assert {each.pair.name: (each.finding, each.passes) for each in comparisons} == {
        "kept": ("not timed", True),
        "gone": ("removed", True),
        "right": ("added", True),
        "wrong": ("added", False),
    }
    assert "incorrect |  |  | **fail: added** |" in str(comparisons)


def test_revisions_are_listed_and_pinned_run_is_not_pruned(isolated_home, tmp_path):
    path = tmp_path / "k.py"
    for expression in ("2 * x", "x", "x + x"):
        path.write_text(format_pair_source(expression))
        profile(path, device="cpu", inspect=False)
    first_run_id = revisions(path)[0].run
    invocation = CliRunner().invoke(
        main, ["history", str(path), "--pin", str(first_run_id), "--csv", str(tmp_path / "out.csv")]
    )
    assert "baseline" in invocation.stdout, invocation.output
    rows = [(row["verdict"], row["pinned"]) for row in read_rows(tmp_path / "out.csv")]
    assert rows == [("correct", "True"), ("incorrect", "False"), ("correct", "False")]
    history.prune_runs(0)
    assert [each.run for each in revisions(path)] == [first_run_id]
    with pytest.raises(InputError, match="has no result"):
        pin(path, first_run_id + 1)


def test_ranking_groups_kernels_by_reference(tmp_path):
    texts = {
        "a.py": format_pair_source("x"),
        "b.py": format_pair_source(),
        "c.py": format_reference_source("return x") + format_kernel_source("x"),
    }
    (table,) = ranking(profile_all(*write_files(tmp_path, texts), device="cpu"))
    assert [each.kernel.pair.name for each in table] == ["b", "a"]


def test_min_speedup_fails_without_timing(device, tmp_path):
    (path,) = write_files(
        tmp_path,
        {"k.py": LARGE_REFERENCE + format_kernel_source() if device != "cpu" else format_pair_source()},
    )
    command = ["run", str(path), "--device", device, "--no-inspect", "--min-speedup"]
    invocation = CliRunner().invoke(main, [*command, "0.3"])
    assert (invocation.exit_code, "not timed" in invocation.output) == (
        (1, True) if device == "cpu" else (0, False)
    )


@pytest.mark.gpu
@pytest.mark.parametrize("import_location", ["top", "forward"])
def test_each_source_is_timed_with_its_own_helper_of_the_same_name(tmp_path, import_location):
    imports = "from helper import launch\n"
    pair = LARGE_REFERENCE + (
        imports + format_kernel_source("")
        if import_location == "top"
        else format_kernel_source("", f"{imports}return launch(x)")
    )
    helper = IMPORTS + ELEMENTWISE.format(expression="2 * x")
    texts = {
        "old/k.py": pair,
        "new/k.py": pair,
        "old/helper.py": helper,
        "new/helper.py": helper.replace("256", "32"),
    }
    old, new, *_ = write_files(tmp_path, texts)
    (slower,), (same,) = compare(old, new), compare(old, old)
    assert (slower.is_interleaved, slower.finding, same.finding) == (True, "slower", "same"), (
        describe_caveats(slower)
    )


@pytest.mark.gpu
def test_pinned_baseline_is_interleaved_unless_inputs_change(tmp_path):
    (path,) = write_files(tmp_path, {"k.py": LARGE_REFERENCE + format_kernel_source().replace("256", "32")})
    profile(path, inspect=False)
    pin(path, revisions(path)[0].run)
    path.write_text(LARGE_REFERENCE + format_kernel_source())
    assert profile(path).speedup(Contender.BASELINE).ratio > 2
    path.write_text(format_pair_source())
    assert "different shapes" in profile(path, inspect=False).untimed_variant_notes[0]


@pytest.mark.gpu
def test_baseline_is_not_interleaved_if_its_library_changed(tmp_path):
    helper = IMPORTS + ELEMENTWISE.format(expression="2 * x")
    imports = (
        f"import sys\nsys.path.insert(0, {str(tmp_path / 'lib')!r})\nfrom external_library import launch\n"
    )
    path, library = write_files(
        tmp_path,
        {
            "pair/k.py": imports + LARGE_REFERENCE + format_kernel_source(""),
            "lib/external_library.py": helper,
        },
    )
    old = profile(path, inspect=False)
    pin(path, revisions(path)[0].run)
    library.write_text(helper.replace("256", "32"))
    (comparison,) = compare(old, profile(path, inspect=False))
    assert (comparison.is_interleaved, comparison.finding) == (False, "slower")
