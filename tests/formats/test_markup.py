"""The final code of a Markdown file or a language model's answer is extracted, on its original lines."""

import time
from textwrap import indent

import pytest

from kernelpair.formats.text import extract_python
from support import IMPORTS, format_kernel_source

FINAL, DRAFT = format_kernel_source("2 * x"), format_kernel_source("3 * x")


def add_fence(code, language="python"):
    return f"```{language}\n{code}```\n"


ANSWERS = {
    "indented fence": f"1. The kernel:\n\n{indent(add_fence(FINAL), '   ')}2. Run it.",
    "tab-indented fence": f"- The kernel:\n{indent(add_fence(FINAL), chr(9))}",
    "fence on a list marker": f"1. {indent(add_fence(FINAL), '   ').lstrip()}",
    "indented code": add_fence(indent(FINAL, "    ")),
    "blockquote": indent(add_fence(FINAL), "> ", lambda line: True),
    "tildes": f"Title\n~~~~~\n~~~python\n{FINAL}~~~\n",
    "fence after prose": f"Use ```python fences, you said. Sure: {add_fence(FINAL)}Done.",
    "marker after code": f"```python\n{FINAL.rstrip()}```\nDone.",
    "closing fence only": f"{FINAL}```\nThis doubles its input.",
    "other blocks": add_fence("pip install triton\n", "bash")
    + add_fence(FINAL)
    + add_fence("y = ModelNew()(x)\n"),
    "draft first": f"{add_fence(DRAFT)}That is wrong.\n{add_fence(FINAL)}",
    "invalid draft first": f"{add_fence(DRAFT + 'def (:' + chr(10))}That is wrong.\n{add_fence(FINAL)}",
    "unclosed draft first": f"```python\n{DRAFT}{add_fence(FINAL)}",
    "unfenced draft first": f"{DRAFT}{add_fence(FINAL, '')}",
    "tags": f"I answer in <triton> tags.\n<triton>\n{FINAL}</triton>\nDone.",
    "tags on the code's lines": f"<triton>{FINAL.rstrip()}</triton>",
    "unclosed tag": f"Plan.\n<triton>\n{FINAL}",
    "fence in tags": f"<answer>\nCall <code>launch</code>:\n{add_fence(FINAL)}</answer>",
    "tags before a fence": f"<triton>\n{FINAL}</triton>\nA slower version:\n{add_fence(DRAFT)}",
    "two tags": f"<triton>\n{DRAFT}</triton>\nNo:\n<triton>\n{FINAL}</triton>",
    "think then fence": f"<think>\n<triton>\n{DRAFT}</triton>\n</think>\n{add_fence(FINAL)}",
    "think then code": f"<think>\n{add_fence(DRAFT)}</think>\n{FINAL}",
    "closing think only": f"Let me try.\n```python\n{DRAFT}</think>\n{add_fence(FINAL)}",
    "think after answer": f"{add_fence(FINAL)}<thinking>\n{add_fence(DRAFT)}</thinking>",
}


@pytest.mark.parametrize("name", ANSWERS)
def test_final_code_is_extracted_on_its_own_lines(name):
    code = extract_python(ANSWERS[name])
    assert code.lstrip("\n") == FINAL
    line_index = code.count("\n", 0, code.index("2 * x"))
    assert "2 * x" in ANSWERS[name].split("\n")[line_index]


def test_blocks_of_one_program_are_joined_without_usage_examples():
    blocks = [IMPORTS, "x = f(1)\n", "SCALE = 2\n", "def f(x):\n    return SCALE * x\n", "print(f(2))\n"]
    code = extract_python("Next:\n".join(map(add_fence, blocks)))
    assert code.split() == "".join((blocks[0], blocks[2], blocks[3])).split()


def test_draft_is_kept_if_its_correction_needs_it():
    draft, correction = "SCALE = 2\ndef f(): return -SCALE\n", "def f(): return SCALE\n"
    exec(extract_python(add_fence(draft) + add_fence(correction)), namespace := {})
    assert namespace["f"]() == 2


DOCUMENTED = f'{FINAL}def g():\n    """\n    ```python\n    def example(): ...\n    ```\n    """\n'


def test_docstring_fence_does_not_close_a_block():
    assert extract_python(add_fence(DOCUMENTED)).lstrip("\n") == DOCUMENTED


@pytest.mark.parametrize("source", [DOCUMENTED, f"{IMPORTS}# <triton>\ndef f(): ...\n# </triton>\n"])
def test_source_with_a_syntax_error_is_not_replaced_by_a_part_of_it(source):
    assert extract_python(f"{source}def (:\n") == f"{source}def (:\n"


@pytest.mark.parametrize("unit", [add_fence("def f(): ...\n"), "<triton>\n", "</think>\n", "`", " ", "#\n"])
def test_repeated_markup_takes_linear_time(unit):
    start_s = time.process_time()
    code = extract_python(f"{unit * 50_000}\n{add_fence(FINAL)}")
    assert time.process_time() - start_s < 10
    assert FINAL in code
