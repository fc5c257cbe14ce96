import pytest
from support.small_disks import SmallDisks


@pytest.fixture
def small(tmp_path):
    made = SmallDisks(tmp_path)
    yield made
    made.close()
