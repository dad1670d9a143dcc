import pytest

from kernelpair.formats.text import read_source
from kernelpair.model.tuning import SourceEdit
from kernelpair.store.patches import _apply_edit


@pytest.mark.parametrize("prefix", ["", "   ", "> "])
def test_edit_keeps_the_prefix_of_a_markdown_fence(tmp_path, prefix):
    code = ["```python", "import triton", "def launch(x):", "    return kernel(x, BLOCK=32)", "```"]
    text = "Use this:\n\n" + "".join(f"{prefix}{line}\n" for line in code)
    (path := tmp_path / "answer.py").write_text(text)
    before = read_source(path)
    _apply_edit(SourceEdit(before, before.text.replace("32", "64")))
    assert path.read_text() == text.replace("32", "64")
