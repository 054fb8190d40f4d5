import errno
import os
import stat

from pilco.utils.files import write_atomically


def test_a_file_system_may_refuse_to_sync_a_folder(tmp_path, monkeypatch):
    def fsync(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(os, "fsync", fsync)
    write_atomically(tmp_path / "file", b"saved")
    assert (tmp_path / "file").read_bytes() == b"saved"
