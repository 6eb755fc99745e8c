"""Gather every host's results, run the fleet checks, and write the report."""

from __future__ import annotations

import os
import shlex
from collections.abc import Mapping
from typing import Any

from ..plugin_utils._action import ControllerAction
from ..plugin_utils._files import shown
from ..plugin_utils._report import folder, summary
from ..plugin_utils._report.assemble import assemble
from ..plugin_utils._report.run import HostRun

# Where the role validate registers each stage.
STAGES = {"node": "__validate_node", "kernels": "__validate_kernels", "rccl": "__rccl_tests_result"}


class ActionModule(ControllerAction):
    def work(self, arguments: dict[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        settings, present = variables["__validate_preflight"]["settings"], set(variables["ansible_play_hosts"])
        runs = [
            _run(name, variables["hostvars"].raw_get(name) if name in present else {}, settings)
            for name in variables["ansible_play_hosts_all"]
        ]
        report = assemble(runs, settings["__started"], site_command(variables))
        written = folder.write(report, settings["rocm_report_dir"])
        return {
            "directory": str(written),
            "verdict": report["verdict"],
            "unfit": [name for name, host in report["hosts"].items() if not host["fit"]],
            "summary": summary.render(report, summary.headline(report), shown(written / "report.html")),
        }


def _run(name: str, own: Mapping[str, Any], fallback: Mapping[str, Any]) -> HostRun:
    settings = own.get("__validate_preflight", {}).get("settings", fallback)
    stages = {stage: own[variable] for stage, variable in STAGES.items() if variable in own}
    reached = own.get("__rocm_reached", {"ping": "not tried"})
    missed = None if "ping" in reached else {"task": "Reach the node", "result": reached}
    return HostRun(name, settings, stages, own.get("__rocm_setup_error", missed))


def site_command(variables: Mapping[str, Any]) -> str:
    in_checkout = os.path.exists("site.yml") and os.path.exists("playbooks/collections")
    inventories = [
        source if "," in source else shown(source) for source in variables.get("ansible_inventory_sources", [])
    ]
    options = "".join(f" -i {shlex.quote(source)}" for source in inventories)
    return f"ansible-playbook {'site.yml' if in_checkout else 'gpuops.rocm.site'}{options}"
