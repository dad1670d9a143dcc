"""Records the examples on a GPU, for the start page: `python record-examples.py [OUT.json]`."""

import json
import re
import sys
from dataclasses import replace
from pathlib import Path

from kernelpair.api import profile_all, write_report
from kernelpair.examples import EXAMPLES_DIRECTORY, RECORDING

output_path = Path(sys.argv[1]) if sys.argv[1:] else RECORDING
results = profile_all(EXAMPLES_DIRECTORY, device="cuda", compile=True, sustain=0.5, inspect=True)
write_report([replace(result, device=replace(result.device, uuid=None)) for result in results], output_path)

# The recording is distributed with the package, so local paths are removed.
text = output_path.read_text().replace(json.dumps(str(EXAMPLES_DIRECTORY))[1:-1], "examples")
output_path.write_text(re.sub(r"(/[\w.+-]+)*/(site|dist)-packages/", "", text))
