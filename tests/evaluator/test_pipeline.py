"""A new check is one file and one line in the registry."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import kernelpair.model
from support import format_pair_source, write_files

NEW_CHECK = """
from kernelpair.worker.verdicts import Suspect

def check_grid_size(context):
    if any(launch.grid[0] > 3 for launch in context.caller.watcher.launches):
        raise Suspect("It launches more than 3 blocks")
    context.probes.record_pass("Grid size")
"""
REGISTRY_LINE = (
    "from kernelpair.evaluator.checks.grid_size import check_grid_size; CHECKS.append(check_grid_size)\n"
)


def test_registered_check_decides_the_verdict(tmp_path, isolated_home):
    package = tmp_path / "site/kernelpair/evaluator"
    shutil.copytree(Path(kernelpair.model.__file__).parents[1] / "evaluator", package)
    (package / "checks/grid_size.py").write_text(NEW_CHECK)
    with (package / "pipeline.py").open("a") as file:
        file.write(REGISTRY_LINE)
    sources = {"few.py": format_pair_source(), "many.py": format_pair_source().replace("256", "32")}
    script = (
        "import sys; from kernelpair.api import profile_all\n"
        "for each in profile_all(*sys.argv[1:], device='cpu'):\n"
        "    print(each.verdict, 'Grid size' in [probe.name for probe in each.probes])"
    )
    search_path = os.pathsep.join(filter(None, (str(tmp_path / "site"), os.environ.get("PYTHONPATH"))))
    output = subprocess.check_output(
        [sys.executable, "-c", script, *write_files(tmp_path, sources)],
        env=os.environ | {"PYTHONPATH": search_path},
        text=True,
    )
    assert output.splitlines() == ["correct True", "suspect False"]
