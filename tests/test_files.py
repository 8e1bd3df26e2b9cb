import stat

import pytest

from oodit.files import replacing


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("kept", [0o600, 0o664])
def test_replacing_a_file_keeps_its_permissions_and_is_private_meanwhile(tmp_path, kept):
    path = tmp_path / "out"
    path.write_text("old")
    path.chmod(kept)
    with replacing(path) as temporary:
        temporary.write_text("new")
        assert mode(temporary) == 0o600
    assert (path.read_text(), mode(path)) == ("new", kept)


def test_a_new_file_gets_the_usual_permissions(tmp_path):
    (tmp_path / "usual").touch()
    with replacing(tmp_path / "out") as temporary:
        temporary.write_text("new")
    assert mode(tmp_path / "out") == mode(tmp_path / "usual")
