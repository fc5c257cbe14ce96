import resource

import pytest

from signoff import atomic


def test_a_write_that_fails_halfway_leaves_the_old_content_and_no_draft(tmp_path):
    atomic.write(tmp_path / "state", b"old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            atomic.write(tmp_path / "state", b"x" * 2000)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == {"state": b"old"}


def test_an_edited_file_keeps_its_mode_and_the_link_to_it(tmp_path):
    atomic.write(tmp_path / "real", b"old", mode=0o640)
    (tmp_path / "link").symlink_to("real")
    atomic.edit(tmp_path / "link", b"new")
    assert (tmp_path / "link").is_symlink()
    assert ((tmp_path / "real").read_bytes(), (tmp_path / "real").stat().st_mode & 0o777) == (b"new", 0o640)
