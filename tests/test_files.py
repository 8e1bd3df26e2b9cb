import os
import stat

import pytest


def mode(file):
    return stat.S_IMODE(os.stat(file).st_mode)


@pytest.mark.parametrize("kept", [0o600, 0o664])
def test_replacing_a_file_keeps_its_permissions_and_is_private_meanwhile(
    model, tmp_path, kept, monkeypatch
):
    path, meanwhile = tmp_path / "out", []
    path.write_text("old")
    path.chmod(kept)
    monkeypatch.setattr(os, "fsync", lambda descriptor: meanwhile.append(mode(descriptor)))
    model.save(path)
    assert meanwhile == [0o600]
    assert (path.read_bytes(), mode(path)) == ((tmp_path / "m").read_bytes(), kept)


def test_a_new_file_gets_the_usual_permissions(model, tmp_path):
    (tmp_path / "usual").touch()
    model.save(tmp_path / "out")
    assert mode(tmp_path / "out") == mode(tmp_path / "usual")
