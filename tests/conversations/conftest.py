import msgspec
import pytest
from support.native_logs import lines, save, shape

from signoff.conversations.logs import Log
from signoff.conversations.outline import Outline


class Read(Outline):
    @property
    def shape(self):
        self.refresh()
        return shape(msgspec.to_builtins(self.turns))


@pytest.fixture
def read(tmp_path):
    """Writes records into a new log, and gives its outline."""

    def make(*records, pack=lines):
        view = Read(Log(save(tmp_path / f"log{len(list(tmp_path.iterdir()))}.jsonl", *records, pack=pack)))
        view.refresh()
        return view

    return make
