import pytest

from driver import WindowDriver
from kernelpair.gui.main_window import MainWindow
from kernelpair.gui.theme import apply_theme


@pytest.fixture(scope="module")
def shared_window(qapp):
    """Share one window among a module's tests, since its workers take seconds to warm up."""
    apply_theme(qapp)
    window = MainWindow()
    window.show()
    yield window
    window.close()
    assert not window.session.engine.isRunning()


@pytest.fixture
def driver(shared_window, qtbot):
    window_driver = WindowDriver(shared_window)
    yield window_driver
    shared_window.commands.stop.trigger()
    window_driver.wait_until(lambda: not shared_window.session.running_items)
    shared_window.session.clear()
