"""What a run of ``vllm_server`` did, in words."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from ...module_utils._parse.text import decode
from ...module_utils._workloads.vllm.unit import name_of
from .explain import explain, read_job
from .first_error import errors_to_report

_NOISE = r"(?im)^.*no such container.*"  # printed by the unit's own cleanup


def describe_failure(failure: Mapping[str, str]) -> str:
    lines = [f"The server {failure['name']} failed. {failure['summary']}"]
    causes = [each for each in explain(f"{failure['log']}\n{failure['summary']}") if each["severity"] == "fail"]
    for each in causes:
        lines += [f"Cause: {each['cause']}", f"  Log: {each['line']}", f"  Fix: {each['fix']}"]
    errors, _has_effects = errors_to_report(read_job(re.sub(_NOISE, "", decode(failure["log"]))))
    lines += [f"Its first error: {each.line.quote}" for each in errors if not each.known]
    return "\n".join([*lines, failure["outcome"], f"Whole log: journalctl -u {name_of(failure['name'])}"])


def describe_servers(host: str, servers: Sequence[Mapping[str, Any]], simulated: bool) -> str:
    lines = []
    for server in servers:
        verb = "would serve" if server["completion"] is None else "serves"
        noun = "GPUs" if len(server["gpus"]) > 1 else "GPU"
        gpus = f"{'simulated ' if simulated else ''}{noun} {','.join(map(str, server['gpus']))}"
        everywhere = ", and on the node's other addresses" if server["host"] in ("0.0.0.0", "::") else ""
        lines += [
            f"{host}  {server['name']} {verb} {server['model']} at {server['url']}{everywhere}",
            f"    {gpus}, tensor-parallel size {server['tensor_parallel_size']}; journalctl -fu {server['service']}",
        ]
        if server["completion"] is not None:
            lines.append(f"    It completed a prompt with {str(server['completion'])!r}")
    return "\n".join(lines) or f"{host}  serves nothing that this run lists"
