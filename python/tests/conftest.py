import sys

import lockstep
import pytest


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
