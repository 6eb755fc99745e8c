"""What is different inside a Slurm job, or wherever GPUs are hidden."""

from collections.abc import Iterator

from ..._base.findings import Finding, by_hand, fail, ok, unknown, warn, with_fix
from ..._base.words import listed, several
from .node import Node, check

FIT_GRES = by_hand(
    "setup", "Have the administrator write gres.conf with the role slurm_gpu, or set ConstrainDevices=yes."
)


@check("gpu.count")
def job_has_its_gpus(node: Node) -> Iterator[Finding]:
    """In a Slurm job, a step can use as many GPUs as it was given, and only those are checked.

    If every GPU is hidden, the result is unknown.
    """
    job, usable = node.facts.job, sum(len(gpu.partitions) for gpu in node.gpus)
    if not job or not job.given:
        if node.facts.hidden_kfd_nodes and not usable and not node.facts.stalled:
            fix = (
                by_hand("setup", "Ask for GPUs, as with --gpus-per-node=8.")
                if job
                else by_hand("setup", "Give the container the GPUs' devices.")
            )
            yield unknown(None, "Every GPU is hidden from this process, so none was checked.", fix=fix)
        return
    given, subject = len(job.given), f"job {job.id}"
    told = f"Slurm gave the job {several(given, 'GPU')}"
    if usable < min(given, len(job.picked) or given):
        fix = by_hand(
            "node", "See the other findings for a lost GPU. If there is none, gres.conf does not fit the node."
        )
        yield fail(subject, f"{told}, and a step can use {usable}.", fix=fix, observed=usable, expected=given)
    elif usable > given:
        summary = f"{told}, and nothing keeps it off the node's others, so {usable} were checked."
        yield warn(subject, summary, fix=FIT_GRES, observed=usable, expected=given)
    elif not job.confined and not set(filter(str.isdecimal, job.picked)) <= set(job.given):
        summary = f"Slurm gave the job the GPUs {listed(job.given, 8)}, and {job.variable} is {','.join(job.picked)}."
        yield warn(subject, summary, fix=FIT_GRES, observed=job.picked, expected=job.given)
    else:
        yield ok(subject, f"The job has {listed(node.gpus, 8)}.", observed=usable, expected=given)


def for_the_job(node: Node, findings: list[Finding]) -> list[Finding]:
    """Adjust the findings about the whole node to what they mean for the Slurm job that we run in."""
    job = node.facts.job
    if not job or not job.given:
        return findings
    # Unconfined, a lost GPU shifts the numbers of the others, and the job may land on its neighbour's.
    has_all = job.confined and sum(len(gpu.partitions) for gpu in node.gpus) == len(job.given)
    own = {str(gpu) for gpu in node.gpus} | {f"job {job.id}"}
    denied = node.facts.access.denied if node.facts.access else []
    result = []
    for finding in findings:
        if finding["check"] == "gpu.count" and finding["status"] == "fail" and finding["subject"] not in own:
            if has_all:
                finding = {**finding, "status": "warn", "summary": f"{finding['summary']} The job has all of its own."}
        elif finding["check"] == "gpu.visibility" and finding["status"] == "fail" and not job.confined:
            fix = FIT_GRES.after("Unset it in each task. Slurm sets it unless gres.conf has Flags=amd_gpu_env.")
            finding = with_fix(finding, fix)
        elif finding["check"] == "gpu.access" and any(denial.needs_new_login for denial in denied):
            fix = by_hand("setup", "Slurm takes a job's groups from its controller: give the user the group there.")
            finding = with_fix(finding, fix)
        result.append(finding)
    return result
