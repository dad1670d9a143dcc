from pathlib import Path

import pytest

from kernelpair.formats.discover import discover
from kernelpair.model.errors import InputError
from support import (
    ELEMENTWISE,
    IMPORTS,
    format_kernel_source,
    format_pair_source,
    format_reference_source,
    write_files,
)


def get_file_name_pairs(discovery):
    pairs = (entry.read() for entry in discovery.entries)
    return {(Path(pair.reference.source.path).name, Path(pair.kernel.source.path).name) for pair in pairs}


def test_discovery_executes_no_user_code(tmp_path):
    write_files(tmp_path, {"pair.py": f"open({str(tmp_path / 'ran')!r}, 'w')\n{format_pair_source()}"})
    assert get_file_name_pairs(discover([tmp_path])) == {("pair.py", "pair.py")}
    assert not (tmp_path / "ran").exists()


def test_files_are_paired_by_class_regardless_of_file_name(tmp_path):
    files = {"a.py": format_reference_source(name="Norm"), "b.py": format_reference_source(name="Gate")}
    write_files(
        tmp_path,
        files | {"c.py": format_kernel_source(name="GateNew"), "d.py": format_kernel_source(name="NormNew")},
    )
    assert get_file_name_pairs(discover([tmp_path])) == {("a.py", "d.py"), ("b.py", "c.py")}


def test_files_with_the_same_classes_are_paired_by_name(tmp_path):
    for name in ("relu", "leaky_relu"):
        write_files(
            tmp_path,
            {f"{name}_ref.py": format_reference_source(), f"{name}_kernel.py": format_kernel_source()},
        )
    assert get_file_name_pairs(discover([tmp_path])) == {
        (f"{n}_ref.py", f"{n}_kernel.py") for n in ("relu", "leaky_relu")
    }


def test_ambiguous_reference_is_reported(tmp_path):
    write_files(
        tmp_path,
        {
            "a.py": format_reference_source(),
            "b.py": format_reference_source(),
            "c.py": format_kernel_source(),
        },
    )
    (reason,) = [skipped.reason for skipped in discover([tmp_path]).skipped if skipped.path.endswith("c.py")]
    assert "could belong to a.py or b.py" in reason


def test_file_is_reread_for_each_run(tmp_path):
    (path,) = write_files(tmp_path, {"pair.py": format_pair_source()})
    (entry,) = discover([path]).entries
    path.write_text(format_pair_source("x + x"))
    assert "x + x" in entry.read().kernel.source.text
    path.unlink()
    assert "No such file" in entry.read().problem.text


def test_missing_path_error_names_path(tmp_path):
    with pytest.raises(InputError, match=r"absent\.py does not exist"):
        discover([tmp_path / "absent.py"])


FILE_VARIANTS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "fence": lambda text: f"Here you are:\n```python\n{text}```\nUse it so:\n```\nModelNew()(x)\n```\n",
    "from a web page": lambda text: text.replace("    ", "\xa0" * 4),
    "open fence": lambda text: f"```py\n{text}",
}


@pytest.mark.parametrize("variant", FILE_VARIANTS)
def test_encoding_and_markup_variants_yield_same_code(tmp_path, variant):
    (entry,) = discover(
        write_files(tmp_path, {"Größe 1.PY": FILE_VARIANTS[variant](format_pair_source())})
    ).entries
    pair = entry.read()
    assert (pair.kernel.source.text.strip(), pair.kernel.entry) == (format_pair_source().strip(), "ModelNew")


def test_fenced_code_line_numbers_and_docstring_fences_are_preserved(tmp_path):
    documented = f'"""\n```\ndef f(): ...\n```\n"""\n{format_pair_source()}'
    paths = write_files(tmp_path, {"a.md": FILE_VARIANTS["fence"](format_pair_source()), "b.py": documented})
    first, second = (entry.read().kernel.source.text for entry in discover(paths).entries)
    assert (first.split("\n")[2], second) == ("import torch", documented)


def test_misnamed_or_truncated_kernel_pairs_with_sibling_reference(tmp_path):
    for directory, text in {
        "1": format_kernel_source(name="Fast"),
        "2": format_kernel_source()[:120],
    }.items():
        write_files(
            tmp_path / directory,
            {"reference.py": format_reference_source(name="Norm"), "submission.py": text},
        )
    pairs = [entry.read() for entry in discover([tmp_path]).entries]
    assert [(pair.reference.entry, pair.kernel.entry) for pair in pairs] == [("Norm", "Fast"), ("Norm", "")]


def test_same_directory_takes_precedence_over_class_match(tmp_path):
    write_files(tmp_path / "1", {"reference.py": format_reference_source(name="Norm")})
    write_files(
        tmp_path / "2",
        {
            "reference.py": format_reference_source(name="Gate"),
            "submission.py": format_kernel_source(name="NormNew"),
        },
    )
    assert discover([tmp_path]).entries[1].reference_file == str(tmp_path / "2/reference.py")


def test_unpaired_files_are_skipped_with_reason(tmp_path):
    files = {
        "pair.py": f"import tools\n{format_pair_source()}",
        "tools.py": format_reference_source(),
        "sub/notes.py": "x = 1",
    }
    write_files(tmp_path, files | {"sub/k.py": format_kernel_source(name="LostNew")})
    assert {skipped.reason for skipped in discover([tmp_path]).skipped} == {
        "tools.py is a helper of pair.py.",
        "sub/notes.py contains neither a reference nor a kernel.",
        "sub/k.py contains a kernel, but no opened file defines Lost.",
    }


def test_unrelated_files_in_directory_are_not_paired(tmp_path):
    write_files(
        tmp_path,
        {
            "softmax.py": format_reference_source(),
            "add_kernel.py": IMPORTS + ELEMENTWISE.format(expression="x"),
        },
    )
    assert [entry.reference_file for entry in discover([tmp_path]).entries] == ["", ""]


def test_kernelbench_run_is_paired_with_its_problems(tmp_path):
    problems = {
        f"KernelBench/level{n // 10}/{n % 10}_Op{n}.py": format_reference_source() for n in (11, 12, 21)
    }
    runs = {
        f"runs/a/level_{n // 10}_problem_{n % 10}_sample_0_kernel.py": format_kernel_source()
        for n in (12, 21, 39)
    }
    write_files(tmp_path, problems | runs)
    for discovery in (discover([tmp_path]), discover([tmp_path / "runs/a"])):
        assert [entry.name for entry in discovery.entries] == ["2_Op12", "1_Op21"]
        assert "level3/9_*.py" in discovery.skipped[0].reason


def test_file_over_size_limit_is_rejected(tmp_path):
    (path,) = write_files(tmp_path, {"big.py": b"#" * (16 * 2**20 + 1)})
    assert "larger than 16 MiB" in discover([path]).skipped[0].reason
