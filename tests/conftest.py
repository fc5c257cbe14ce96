import os
import signal

import pytest
from support.machine import Machine
from support.offline import OfflineMachine

from signoff import sandbox

# A shell starts background jobs with Ctrl-C ignored, and commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def machine(tmp_path):
    made = Machine(tmp_path)
    yield made
    made.close()


@pytest.fixture
def offline(tmp_path):
    made = OfflineMachine(tmp_path)
    yield made
    made.close()


@pytest.fixture(params=["bubblewrap", "landlock"])
def backend(request):
    if reason := sandbox.backend(request.param).unusable():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{request.param}: {reason}")
    return request.param
