"""The plan of a repair and its end, as the terminal shows them."""

from collections.abc import Iterable, Mapping

from ....module_utils._base.hostlist import fold_hosts
from ....module_utils._base.words import one_line, several
from . import plan
from .loop import VERDICTS, Outcome
from .plan import Step


def _grouped(first_line: str, texts: Iterable[tuple[str, tuple[str, ...]]]) -> str:
    alike: dict[tuple[str, ...], list[str]] = {}
    for name, text in texts:
        alike.setdefault(text, []).append(name)
    lines = [first_line]
    for text, names in alike.items():
        lines += ["", fold_hosts(names), *(f"  {line}" for line in text if line)]
    return "\n".join(map(one_line, lines))


def _tasks(planned: Step, with_slurm: bool) -> str:
    if planned["kind"] == "leave":
        return "leave it as it is"
    drain, resume = (["drain"], ["resume"]) if with_slurm else ([], [])
    if planned["kind"] == "ticket":
        return ", ".join([*drain, "save a bundle", "write a ticket"])
    if planned["why"] == plan.DEAD:
        return ", ".join([*drain, plan.work(planned), "prove at standard", *resume])
    mend = ["save a bundle", plan.work(planned)] if planned["kind"] == "mend" else []
    prove = "prove at standard" + (f" with {fold_hosts(planned['partners'])}" if planned["partners"] else "")
    return ", ".join([*drain, "wait for its jobs", *mend, prove, *resume])


def of_plan(steps: Mapping[str, Step], with_slurm: bool) -> str:
    texts = ((name, (f"Why: {each['why']}", f"Plan: {_tasks(each, with_slurm)}.")) for name, each in steps.items())
    return _grouped(f"The plan for {several(len(steps), 'node')}" if steps else "No node needs repair.", texts)


def of_end(outcomes: Mapping[str, Outcome], tickets: Mapping[str, str]) -> str:
    mended = sum(outcome["kind"] == "mended" for outcome in outcomes.values())
    texts = (
        (name, (f"{VERDICTS[each['kind']]}. {each['why']}", f"Ticket: {tickets[name]}" if name in tickets else ""))
        for name, each in outcomes.items()
    )
    return _grouped(f"{mended} of {several(len(outcomes), 'node')} mended", texts)
