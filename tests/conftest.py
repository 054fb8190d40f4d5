import pytest
import torch


def pytest_collection_modifyitems(items):
    """The first worker compiles the kernels of `mbrl` while the second compiles those of `pilco`.

    Each then finds the other's on disk, and none is compiled twice.
    """
    items.sort(key=lambda item: not item.nodeid.startswith("tests/mbrl/"))


@pytest.fixture(autouse=True, scope="session")
def _one_thread():
    """Tensors here are small, and threads only slow them down."""
    torch.set_num_threads(1)


@pytest.fixture
def normal():
    """Seeded standard normal float64 tensors of any shape."""
    generator = torch.Generator().manual_seed(0)
    return lambda *shape: torch.randn(*shape, generator=generator, dtype=torch.float64)
