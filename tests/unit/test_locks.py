"""File locks, between real processes."""

import errno
import fcntl
import subprocess
import sys

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base import files

HOLD = "import fcntl, sys; f = open(sys.argv[1], 'a'); fcntl.lockf(f, fcntl.LOCK_EX); print(flush=True); input()"


def test_a_held_lock_times_out_and_is_acquired_once_it_is_free(tmp_path):
    argv = [sys.executable, "-c", HOLD, tmp_path / "lock"]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        with files.shared_mutex(tmp_path / "lock", 0) as early:
            holder.stdin.write(b"\n")
            holder.stdin.flush()
        with files.shared_mutex(tmp_path / "lock", 60) as late:
            assert (early, late) == (False, True)


@pytest.mark.parametrize("number", [errno.ENOLCK, errno.ENOSYS])
def test_a_file_system_without_locks_does_not_block(tmp_path, monkeypatch, number):
    def refuse(*_arguments):
        raise OSError(number, "no locks here")

    monkeypatch.setattr(fcntl, "lockf", refuse)
    monkeypatch.setattr(fcntl, "flock", refuse)
    with files.shared_mutex(tmp_path / "lock", 0) as file, files.mutex(tmp_path, 0) as folder:
        assert (file, folder) == (True, True)
