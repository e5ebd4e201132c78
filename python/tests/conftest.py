import sys

import lockstep
import pytest


def pytest_addoption(parser):
    parser.addoption("--heavy", action="store_true", help="also run the tests that take minutes")


def pytest_configure(config):
    config.addinivalue_line("markers", "heavy: runs only with --heavy")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--heavy"):
        config.hook.pytest_deselected(items=[x for x in items if x.get_closest_marker("heavy")])
        items[:] = [x for x in items if not x.get_closest_marker("heavy")]


@pytest.fixture(autouse=True)
def seed():
    # Some modules also run where there is only NumPy.
    if torch := sys.modules.get("torch"):
        torch.manual_seed(0)


@pytest.fixture(params=["gfx942", "gfx950", "gfx1250"])
def each_chip(request):
    with lockstep.simulator(request.param):
        yield request.param


@pytest.fixture
def one_chip():
    """For what the package decides alike on every chip."""
    with lockstep.simulator("gfx950"):
        yield
