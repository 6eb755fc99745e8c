# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# ruff: noqa: E402
from __future__ import annotations

DOCUMENTATION = r"""
name: srun
short_description: Reach the nodes of a Slurm job through srun
version_added: 0.1.0
description:
  - Runs each task as a job step, so it needs no SSH, and has the GPUs, variables and limits that the job's steps get.
  - A step takes all that the job has on the node, and overlaps with the job's other steps.
  - A host's name, or its C(ansible_host), must be Slurm's name for the node.
  - Tasks run as the job's user. C(become) works only where it needs no password.
author: The gpuops.rocm maintainers (!UNKNOWN)
options:
  job:
    description: The number of the running job.
    type: str
    env:
      - name: SLURM_JOB_ID
    vars:
      - name: ansible_srun_job
  timeout:
    description: Seconds to wait for a step to start. The first one on a node also waits for Slurm's prolog.
    type: int
    default: 60
    vars:
      - name: ansible_srun_timeout
"""

import base64
import shlex
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleConnectionFailure, AnsibleError, AnsibleFileNotFound
from ansible.plugins.connection import ConnectionBase

from ..module_utils._base.errors import InputError
from ..plugin_utils._run.srun import step_on


class Connection(ConnectionBase):
    transport = "gpuops.rocm.srun"
    has_pipelining = True
    always_pipeline_modules = True  # each extra command would be another job step

    def _connect(self) -> Any:
        self._connected = True
        return self

    def _run(self, command: str, data: bytes = b"") -> tuple[int, bytes, bytes]:
        try:
            step = step_on(self._play_context.remote_addr, self.get_option("job"), self.get_option("timeout"))
            return step.run(command, data)
        except InputError as error:
            raise AnsibleConnectionFailure(str(error)) from None

    def exec_command(self, cmd: str, in_data: bytes | None = None, sudoable: bool = True) -> tuple[int, bytes, bytes]:
        super().exec_command(cmd, in_data=in_data, sudoable=sudoable)
        if sudoable and self.become and self.become.expect_prompt():
            raise AnsibleError("srun cannot pass on a password for become. Run without become, or connect over SSH.")
        return self._run(cmd, in_data or b"")

    def put_file(self, in_path: str, out_path: str) -> None:
        super().put_file(in_path, out_path)
        if not Path(in_path).is_file():
            raise AnsibleFileNotFound(f"{in_path} does not exist.")
        self._transfer(f"cat > {shlex.quote(out_path)}", Path(in_path).read_bytes())

    def fetch_file(self, in_path: str, out_path: str) -> None:
        super().fetch_file(in_path, out_path)
        Path(out_path).write_bytes(base64.b64decode(self._transfer(f"base64 < {shlex.quote(in_path)}")))

    def _transfer(self, command: str, data: bytes = b"") -> bytes:
        status, out, err = self._run(command, data)
        if status:
            raise AnsibleError(f"The file was not transferred: {err.decode('utf-8', 'replace').strip()}")
        return out

    def reset(self) -> None:
        """Each command is a new step already."""

    def close(self) -> None:
        self._connected = False
