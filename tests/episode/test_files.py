import os
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from runner.episode import files

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")

# HOST stands for the test's own folder, which holds the workspace and a file outside it.
starts = st.sampled_from(["", "", "/workspace/", "/workspace/../", "HOST/", "HOST/workspace/"])
names = st.sampled_from(["a", "b", "folder", "file", "outside", "workspace", ".", "..", ""])
paths = st.builds(lambda start, parts: start + "/".join([".", *parts]), starts, st.lists(names, max_size=4))
links = st.dictionaries(st.sampled_from(["a", "b", "folder/a", "folder/b"]), paths)


@settings(max_examples=300)
@given(links, paths)
@example({"a": "HOST/outside"}, "a")
@example({"a": "HOST/new"}, "a")
@example({"a": "b", "b": ".."}, "a/outside")
@example({"folder/a": ".."}, "folder/a/../outside")
@example({"a": "a"}, "a")
def test_no_path_or_link_leads_the_file_tools_out_of_the_workspace(links, path):
    with TemporaryDirectory() as folder:
        host = Path(folder).resolve()
        workspace = host / "workspace"
        (workspace / "folder").mkdir(parents=True)
        (workspace / "file").write_text("inside")
        (host / "outside").write_text("secret")
        for name, target in links.items():
            (workspace / name).symlink_to(target.replace("HOST", str(host)))
        path = path.replace("HOST", str(host))
        with suppress(OSError):
            target = files.resolve(workspace, path)
            assert target.is_relative_to(workspace) and os.path.realpath(target) == str(target)
        with suppress(OSError):
            assert files.read_file(workspace, path, 0, 100) == "inside"
        with suppress(OSError):
            files.write_file(workspace, path, "written")
        assert {each.name for each in host.iterdir()} == {"workspace", "outside"}
        assert (host / "outside").read_text() == "secret"


def test_a_link_within_the_workspace_is_followed_as_the_sandbox_would(tmp_path):
    files.write_file(tmp_path, "/workspace/folder/file", "text")
    (tmp_path / "link").symlink_to("/workspace/folder")
    assert files.read_file(tmp_path, "link/../folder/file", 0, 100) == "text"


def test_a_long_file_is_read_in_parts_that_keep_characters_whole(tmp_path):
    files.write_file(tmp_path, "file", "ab€cd")
    assert files.read_file(tmp_path, "file", 0, 4) == "ab\n[Cut short. Read on with offset 2 of 7 bytes.]"
    assert files.read_file(tmp_path, "file", 2, 5) == "€cd"


def test_a_pipe_is_refused_and_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(OSError, match="Not a regular file"):
        files.read_file(tmp_path, "pipe", 0, 100)
    with pytest.raises(OSError, match="Not a regular file"):
        files.write_file(tmp_path, "pipe", "text")
