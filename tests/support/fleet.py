"""Reports for fleets of simulated nodes, built as the role validate builds them."""

import copy
import time

from ansible_collections.gpuops.rocm.plugins.module_utils._runner import result
from ansible_collections.gpuops.rocm.plugins.module_utils._runner.request import new_test
from ansible_collections.gpuops.rocm.plugins.plugin_utils._gate.result import HostRun, message
from ansible_collections.gpuops.rocm.plugins.plugin_utils._report.assemble import assemble
from ansible_collections.gpuops.rocm.plugins.plugin_utils._run.commands import Command
from ansible_collections.gpuops.rocm.plugins.plugin_utils._settings.load import load


def settings(**variables):
    roles = ["container_engine", "container_images", "rccl_tests", "fabric", "validate"]
    return load(roles, {"rocm_level": "quick", **variables}, lambda value: value)


def start(name):
    return Command(f"ansible-playbook {name}.yml -i cluster")


def host_run(name, own, answers, moment=0):
    """``answers`` has what node_check returned under ``node``, and what each test's code did under its kind."""
    reading, tests, lost = answers.get("node", {}), {}, None
    for number, (test_id, answer) in enumerate(((key, each) for key, each in answers.items() if key != "node"), 1):
        test = new_test(test_id, test_id, test_id.removesuffix("_again"), answer.get("arguments", {}))
        if "kind" in answer:
            tests[test_id] = answer
        elif "findings" in answer:
            tests[test_id] = result.of_test(test, answer, reading["facts"], moment + number / 10)
        elif not answer.get("skipped"):
            tests[test_id] = result.broken(test, message(answer))
            lost = answer if answer.get("unreachable") or "timedout" in answer else lost
    return HostRun(name, own, {**reading, "moment": moment} if reading else {}, tests, lost)


def report(answers_by_host, **variables):
    """Hosts are named n1, n2 and so on. Each is given as its answers, or as the result of node_check alone."""
    shared = settings(**variables)
    runs = [
        host_run(f"n{number}", shared, copy.deepcopy(answers if "node" in answers else {"node": answers}))
        for number, answers in enumerate(answers_by_host, 1)
    ]
    return assemble(runs, time.time(), start)


def blamed(made, check):
    """One check's findings that did not pass, by host."""
    found = {
        name: [finding for finding in host["findings"] if finding["check"] == check and finding["status"] != "pass"]
        for name, host in made["hosts"].items()
    }
    return {name: findings for name, findings in found.items() if findings}


def statuses(made, check):
    return {name: [finding["status"] for finding in findings] for name, findings in blamed(made, check).items()}
