import os
import tempfile

import pytest
import torch

# Tests neither read nor fill the user's caches.
_caches = tempfile.TemporaryDirectory(prefix="nvprims-test-")
os.environ["NVPRIMS_CACHE_DIR"] = os.path.join(_caches.name, "nvprims")
os.environ["TORCHINDUCTOR_CACHE_DIR"] = os.path.join(_caches.name, "torch")


@pytest.fixture(autouse=True)
def fresh_state():
    torch._dynamo.reset()
    torch._dynamo.utils.counters.clear()
    torch.manual_seed(0)
