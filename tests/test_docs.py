"""Tests that the docs' examples run, that their links resolve, and that they mention every option."""

import re
import shlex
import subprocess
import sys
from contextlib import nullcontext
from itertools import islice
from pathlib import Path

import pyarrow.json
import pyarrow.parquet
import pytest
from click.testing import CliRunner

from kernelpair.cli.main import main
from kernelpair.client.client import Client
from kernelpair.formats.discover import discover
from kernelpair.model.settings import Settings
from kernelpair.store.run import begin_run
from support import (
    IMPORTS,
    format_kernel_source,
    format_pair_source,
    format_reference_source,
    write_dataset,
    write_files,
)

ROOT = Path(__file__).parents[1]
PAGES = {path: path.read_text() for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
# These commands are interactive or need another host, so only their options are parsed.
NOT_RUN = re.compile(r"--watch|--host|--ray|python ~|cuda:|^kernelpair [\w.]+\.(py|json)\b")
SOFTMAX = f"""{IMPORTS}
@triton.jit
def kernel(x_ptr, y_ptr, WIDTH: tl.constexpr):
    i = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    e = tl.exp(tl.load(x_ptr + i) - tl.max(tl.load(x_ptr + i)))
    tl.store(y_ptr + i, e / tl.sum(e))

def triton_softmax(x):
    kernel[(len(x),)](x, y := torch.empty_like(x), x.shape[1])
    return y

def torch_softmax(x):
    return x.softmax(1)

my_module = nn.GELU()

from kernelpair.api import Profile
Profile.show = lambda result, show=Profile.show: show(result).kill()
"""


def find_code_blocks(language):
    return [
        (path.stem, block)
        for path, text in PAGES.items()
        for block in re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
        if "kernelpair " in block or language == "python"
    ]


@pytest.fixture(scope="module")
def client():
    with Client() as shared_client:
        yield shared_client


@pytest.fixture
def project(client, isolated_home, tmp_path, monkeypatch):
    """A repository with the files that the docs name. Run 1 in its history is unfinished."""
    files = {"module.py": format_reference_source(), "kernel.py": format_kernel_source()}
    files |= dict.fromkeys(("pair.py", "old.py", "kernels/double.py"), format_pair_source())
    files["layers.py"] = (
        f"{IMPORTS}class Gate(nn.Module):\n    def forward(self, x):\n        return x.relu() * 2\n"
    )
    write_files(directory := tmp_path / "project", files)
    rows = pyarrow.json.read_json(write_dataset(tmp_path / "rows.jsonl", 3))
    pyarrow.parquet.write_table(rows, directory / "rows.parquet")
    monkeypatch.chdir(directory)
    monkeypatch.setattr(
        "kernelpair.cli.context.Client", lambda: nullcontext(client)
    )  # a new client takes seconds to start
    for name in ("XDG_DATA_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    subprocess.run(
        "git init -qb main; git add .; git -c user.name=a -c user.email=a commit -qm a",
        shell=True,
        check=True,
    )
    entries = [
        entry for name in ("pair.py", "rows.parquet", "old.py") for entry in discover([Path(name)]).entries
    ]
    with begin_run(entries, Settings()) as run:
        list(run.record(client.run(islice(run.iter_pending_pairs(), len(entries) - 1), run.settings)))


@pytest.mark.parametrize(
    "block", [block for _, block in find_code_blocks("sh")], ids=[page for page, _ in find_code_blocks("sh")]
)
def test_shell_examples_run(project, block):
    for line in block.splitlines():
        program, *arguments = shlex.split(line.partition(" > ")[0], comments=True)
        if program != "kernelpair":
            subprocess.run([program, *arguments], check=True)
        elif NOT_RUN.search(line):
            name, *arguments = arguments if arguments[0] in main.commands else ["open", *arguments]
            main.commands[name].make_context(name, arguments)
        else:
            invocation = CliRunner().invoke(main, arguments, catch_exceptions=False)
            assert invocation.exit_code == ("exits with 1" in line), f"{line}\n{invocation.output}"


def test_python_examples_run(project):
    scripts = [block for _, block in find_code_blocks("python")]
    Path("examples.py").write_text(
        "\n".join((SOFTMAX, *scripts, "assert result.verdict == 'correct', result"))
    )
    process = subprocess.run([sys.executable, "examples.py"], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    assert ": correct on " in process.stdout and Path("out.csv").exists()


def test_every_link_resolves_to_file_and_heading():
    def find_anchors(text):
        return {
            re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")
            for title in re.findall(r"(?m)^#+ (.*)", text)
        }

    for page, text in PAGES.items():
        for name, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", text):
            target = page.parent / name if name else page
            assert target.exists() and (not anchor or anchor in find_anchors(PAGES[target])), (
                page.name,
                name,
                anchor,
            )


def test_every_option_is_documented():
    options = {name for command in main.commands.values() for each in command.params for name in each.opts}
    documented_options = set(re.findall(r"--[\w-]+", "".join(PAGES.values())))
    assert {name for name in options if name.startswith("--")} <= documented_options
