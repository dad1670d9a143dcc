import pytest

from kernelpair.formats.discover import discover
from kernelpair.model.errors import InputError
from kernelpair.model.setup import Setup, generate_input_code
from support import write_files

TWO_MODULES = """
class Inner(nn.Module):
    def forward(self, x): ...
class Gate(nn.Module):
    def __init__(self, width, bias=True): self.inner = Inner()
    def forward(self, x, mask, scale=1): ...
class Norm(nn.Module):
    def forward(self, x): ...
"""


@pytest.mark.parametrize(
    ("spec", "code"),
    [
        ("4x128", "torch.randn([4, 128], dtype=torch.float32)"),
        ("(4, 128):bf16", "torch.randn([4, 128], dtype=torch.bfloat16)"),
        ("32:long:0..1000", "torch.randint(0, 1000, [32], dtype=torch.int64)"),
        ("8:-1..0.5", "torch.empty([8], dtype=torch.float32).uniform_(-1.0, 0.5)"),
        ("[]", "torch.randn([], dtype=torch.float32)"),
        ("0.5", "0.5"),
        ("=7", "7"),
        ("'mean'", "'mean'"),
    ],
)
def test_input_spec_is_shape_or_literal(spec, code):
    assert generate_input_code(spec) == code


@pytest.mark.parametrize(
    ("setup", "cause"),
    [
        (Setup(inputs=("4xx",)), "Cannot read the input"),
        (Setup(inputs=("4:float7",)), "Unknown dtype"),
        (Setup(inputs=("4:9..1",)), "Cannot read the range"),
        (Setup(inputs=("absent.pt",)), "does not exist"),
        (Setup(init="1,,"), "not Python"),
        (Setup(autocast="float32"), "Unknown dtype"),
    ],
)
def test_invalid_setup_is_rejected_before_running(setup, cause):
    with pytest.raises(InputError, match=cause):
        setup.normalize()


def test_each_missing_option_is_requested(tmp_path):
    (entry,) = discover(write_files(tmp_path, {"layers.py": TWO_MODULES})).entries
    assert "could mean Gate or Norm: choose with --entry" in entry.question
    assert "does not define Gte" in entry.apply_setup(Setup("Gte")).question
    question = entry.apply_setup(Setup("Gate")).question
    assert "needs its inputs (x, mask) and its constructor's arguments (width)" in question
    completed_entry = entry.apply_setup(Setup("Gate", inputs=("4", "4"), init="4"))
    assert (completed_entry.name, completed_entry.question) == ("Gate", "")
