import shutil

import pytest
import stand_in_gpu
from spaces import PROJECT


@pytest.fixture(scope="session")
def driver(tmp_path_factory):
    return stand_in_gpu.build(tmp_path_factory.mktemp("driver"))


@pytest.fixture
def h100(space, driver):
    """The shipped workspace at the reference shape, with plain kernels and a budget of three steps."""
    stand_in_gpu.plug_in(space.with_tiny_gpt("embedded"), driver)
    space.env |= {"AUTORESEARCH_KERNELS": "plain", "AUTORESEARCH_TRAIN_TOKENS": str(3 * 524_288)}
    shutil.copy(PROJECT / "tests/cuda/spy.py", space.root)
    return space
