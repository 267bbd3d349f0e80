import pytest


@pytest.fixture
def seeded_torch():
    """On one thread, since torch's threads wait for each other when other tests have the cores."""
    torch = pytest.importorskip("torch")
    torch.set_num_threads(1)
    torch.manual_seed(0)
