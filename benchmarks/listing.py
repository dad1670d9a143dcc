"""Times `kernelpair list` on inputs of KernelBook's size, generated from the test rows."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROW_COUNT = 18_162
SAMPLE = Path(__file__).parents[1] / "tests/data/kernelbook/rows.parquet"


def create_inputs(directory):
    import pyarrow
    import pyarrow.parquet

    sample = pyarrow.parquet.read_table(SAMPLE).to_pylist()
    rows = []
    (directory / "modules").mkdir()
    for index in range(ROW_COUNT):
        row = sample[index % len(sample)]
        # Each cell must be unique, or Parquet would deduplicate it.
        rows.append(
            row | {"uuid": index} | {name: f"{row[name]}# {index}\n" for name in row if "code" in name}
        )
        (directory / "modules" / f"{index}_{row['entry_point']}.py").write_text(row["python_code"])
    table = pyarrow.Table.from_pylist(rows)
    pyarrow.parquet.write_table(table, directory / "rows.parquet", row_group_size=ROW_COUNT)


def measure_listing(name, path, target_s, target_mb=None):
    start_s = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "kernelpair.cli", "list", path], stdout=subprocess.PIPE)
    line_count = len(process.stdout.readlines())
    peak_mb = os.wait4(process.pid, 0)[2].ru_maxrss / 1024
    elapsed_s = time.perf_counter() - start_s
    is_met = line_count == ROW_COUNT and elapsed_s < target_s and peak_mb < (target_mb or float("inf"))
    print(
        f"{name}: {line_count:,} pairs in {elapsed_s:.2f} s and {peak_mb:.0f} MB"
        f"{'' if is_met else ': MISSED'}"
    )
    return is_met


if __name__ == "__main__":
    if sys.argv[1:]:  # a separate process, since a child inherits its parent's peak memory
        sys.exit(create_inputs(Path(sys.argv[1])))
    with tempfile.TemporaryDirectory() as temporary_directory:
        subprocess.run([sys.executable, __file__, temporary_directory], check=True)
        targets_met = [
            measure_listing("Parquet", f"{temporary_directory}/rows.parquet", 2, 300),
            measure_listing("Directory", f"{temporary_directory}/modules", 10),
        ]
    sys.exit(not all(targets_met))
