"""Turns, between real processes."""

import errno
import fcntl
import subprocess
import sys

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base import files

HOLD = "import fcntl, sys; f = open(sys.argv[1], 'a'); fcntl.lockf(f, fcntl.LOCK_EX); print(flush=True); input()"


def test_a_held_file_is_given_up_at_the_deadline_and_had_once_it_is_free(tmp_path):
    argv = [sys.executable, "-c", HOLD, tmp_path / "lock"]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        with files.shared_mutex(tmp_path / "lock", 0) as early:
            holder.stdin.write(b"\n")
            holder.stdin.flush()
        with files.shared_mutex(tmp_path / "lock", 60) as late:
            assert (early, late) == (False, True)


@pytest.mark.parametrize("number", [errno.ENOLCK, errno.ENOSYS])
def test_a_file_system_without_locks_stops_nobody(tmp_path, monkeypatch, number):
    def refuse(*_arguments):
        raise OSError(number, "no locks here")

    monkeypatch.setattr(fcntl, "lockf", refuse)
    monkeypatch.setattr(fcntl, "flock", refuse)
    with files.shared_mutex(tmp_path / "lock", 0) as file, files.mutex(tmp_path, 0) as folder:
        assert (file, folder) == (True, True)
