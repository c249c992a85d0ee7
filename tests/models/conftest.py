import pytest
import torch


@pytest.fixture(autouse=True)
def _keep_denormals_for_other_tests():
    yield
    torch.set_flush_denormal(False)
