import json

from PySide6.QtWidgets import QApplication

from kernelpair.model.pair import Side
from support import DATA, IMPORTS, format_kernel_source, format_reference_source, write_files

LAYERS_SOURCE = f"""{IMPORTS}
class Gate(nn.Module):
    def __init__(self, factor):
        super().__init__()
        self.factor = factor
    def forward(self, x, y):
        return x.sigmoid() * y * self.factor
class Other(nn.Module):
    def forward(self, x): ...
"""


def test_setup_dialog_prompts_once_and_generated_pair_is_saved(driver, device, tmp_path):
    (path,) = write_files(tmp_path, {"layers.py": LAYERS_SOURCE})
    driver.drop_files(path)
    dialog = driver.wait_for_dialog()
    assert driver.items[0].status == "needs inputs"
    dialog.entry_point_boxes[Side.REFERENCE].setCurrentText("Gate")
    assert [field.accessibleName() for field in dialog.inputs] == ["Input x", "Input y"]
    for field in dialog.inputs:
        field.setText("4x64")
    dialog.accept()
    assert dialog.error_banner.text == "Gate in layers.py needs its constructor's arguments (factor)."
    dialog.init.setText("2")
    dialog.accept()

    driver.session.clear()
    driver.drop_files(path)
    driver.run_event_loop(0.2)
    assert QApplication.activeModalWidget() is None
    driver.run_all_pairs(device)
    workspace = driver.select_pair("Gate")
    assert workspace.headline.verdict.text() == "Correct"
    assert "@triton.jit" in workspace.source.sides[Side.KERNEL].toPlainText()
    driver.save_as(driver.window.commands.save_pair.trigger, tmp_path / "gate")
    assert "class GateNew(Gate)" in (tmp_path / "gate.py").read_text()


def test_columns_dialog_selects_dataset_columns(driver, tmp_path):
    driver.drop_files(
        *write_files(
            tmp_path,
            {"a.json": json.dumps([{"q": format_reference_source(), "a": format_kernel_source()}] * 2)},
        )
    )
    dialog = driver.wait_for_dialog()
    dialog.reference.setCurrentText("q")
    dialog.kernel.setCurrentText("a")
    dialog.accept()
    driver.wait_until(lambda: driver.items)
    assert [item.entry.read().kernel.entry for item in driver.items] == ["ModelNew"] * 2


def test_reference_dropped_before_kernel_is_paired(driver, tmp_path):
    for path in write_files(tmp_path, {"m.py": format_reference_source(), "k.py": format_kernel_source()}):
        driver.drop_files(path)
    assert [item.entry.read().kernel.entry for item in driver.items] == ["ModelNew"]


def test_pasted_inductor_log_opens_graphs(driver):
    QApplication.clipboard().setText((DATA / "inductor/torch_2_11.log").read_text())
    driver.window.commands.paste.trigger()
    driver.wait_until(lambda: driver.items)
    assert [item.entry.read().kernel.kind for item in driver.items] == ["graph"] * 4
