"""Explain bundles and pasted text, with no node at hand."""

from typing import Any

from ..module_utils._base.findings import for_host, playbook_of
from ..plugin_utils._diagnose.job_findings import ANY_CLUSTER, Cluster
from ..plugin_utils._diagnose.sources import diagnose
from ..plugin_utils._report import folder, summary
from ..plugin_utils._run import commands
from ..plugin_utils._run.actions import ControllerAction
from ..plugin_utils._run.paths import shown
from ..plugin_utils._settings.load import load


class ActionModule(ControllerAction):
    def work(self, arguments: dict[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        settings = load(["validate"], variables, self._templar.template)
        hosts = set(variables["groups"]["all"]) - {"localhost"}
        cluster = Cluster(commands.starter(variables, ()), hosts) if hosts else ANY_CLUSTER
        report, headline = diagnose(arguments["paths"], arguments["text"], settings, cluster)
        _fill_fixes(report["hosts"], variables)
        written = folder.write(report, settings["rocm_report_dir"], gate=False)
        return {
            "directory": str(written),
            "verdict": report["verdict"],
            "summary": summary.render(report, headline, shown(written / "report.html")),
        }


def _fill_fixes(hosts: dict[str, Any], variables: dict[str, Any]) -> None:
    known = set(hosts).intersection(variables["groups"]["all"])
    start = commands.starter(variables, known)
    for name, host in hosts.items():
        host["findings"] = [
            for_host(f, name, *start(playbook_of(f.get("role")))) if name in known else commands.in_words(f)
            for f in host["findings"]
        ]
