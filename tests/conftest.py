import os
from functools import cache

import pytest
from hypothesis import settings

from kernelpair.engine.engine import Engine
from kernelpair.nvml.sampler import get_driver_version
from remote_hosts import create_venv

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
pytest.register_assert_rewrite("support")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@cache
def has_gpu():
    return get_driver_version() is not None


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not has_gpu():
        pytest.skip("needs a CUDA device")


@pytest.fixture(scope="session", autouse=True)
def session_home(tmp_path_factory):
    os.environ["KERNELPAIR_HOME"] = str(tmp_path_factory.mktemp("home"))


@pytest.fixture
def isolated_home(tmp_path, monkeypatch):
    """Set KERNELPAIR_HOME to a new directory, for a test that needs an empty history."""
    (home := tmp_path / "home").mkdir()
    monkeypatch.setenv("KERNELPAIR_HOME", str(home))
    return home


@pytest.fixture(scope="session")
def engine(session_home):
    with Engine() as instance:
        yield instance


@pytest.fixture(scope="session")
def minimal_python(tmp_path_factory):
    """The Python of a venv that has torch, Triton and numpy, but not kernelpair."""
    return create_venv(tmp_path_factory.mktemp("bare") / "it's $HOME; x", "torch", "triton", "numpy")


@pytest.fixture(scope="session", params=["cpu", pytest.param("cuda:0", marks=pytest.mark.gpu)])
def device(request):
    return request.param
