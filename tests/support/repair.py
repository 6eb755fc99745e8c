"""The repair loop on simulated nodes, in this process."""

from ansible_collections.gpuops.rocm.plugins.plugin_utils._flows.repair import plan
from ansible_collections.gpuops.rocm.plugins.plugin_utils._flows.repair.loop import Loop
from ansible_collections.gpuops.rocm.plugins.plugin_utils._ledger import disk

from .ledger import Gate

LIMITS = {
    "repair_attempts": 2,
    "repair_job_wait": 0,
    "reboot_timeout": 1800,
    "rocm_allow_reboot": True,
    "slurm_gpu_drain": False,
    "repair_slurm_drains": False,
    "__has_power": False,
}


class Repair(Gate):
    def do(self, step, *arguments):
        settings = {**self.settings(), **LIMITS, **self.limits}
        loop = Loop(dict.fromkeys(self.names["cluster"], settings), self.now)
        return disk.update(self.folder, self.now, lambda ledger: getattr(loop, step)(ledger, *arguments))

    def plan(self, share=1, limits=None, **hosts):
        self.limits, self.hosts = limits or {}, self.run(**hosts)["hosts"]
        self.steps = self.do("plan", self.hosts, dict.fromkeys(self.names["cluster"], "cluster"), share)
        return {name: (step["kind"], plan.work(step)) for name, step in self.steps.items()}

    def finish(self, snags=None, **proof):
        self.do("begin", self.steps, dict.fromkeys(self.steps, "/bundles/n1.tar.gz"))
        hosts = self.run(**proof)["hosts"] if proof else {}
        outcomes = self.do("judge", self.steps, hosts, snags or {})
        self.tickets = self.do("end", outcomes, {**self.hosts, **hosts}, self.folder)
        return {name: outcome["kind"] for name, outcome in outcomes.items()}
