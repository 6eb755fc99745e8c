"""The links from each GPU to the host and to the other GPUs, and the all-reduce over them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ...._base.findings import REPLACE, Finding, by_hand, fail, ok, unknown
from ..program.choice import LEGACY_IPC, PROTOCOL
from ..record import Record, all_reduce_result, rounded
from .build import MORE_TIME, missing_library, setup_advice
from .gpu import (
    FAULTS,
    advised_floor,
    catalog_floor,
    each_speed,
    far_too_slow,
    is_most,
    judge_speed,
    slow_alike,
    trouble,
)

SHARE_OF_RCCL_FLOOR = 0.8  # that floor is for rccl-tests at 8 GiB, and our all-reduce has 1 GiB
SLOW_LINK = by_hand("node", "Check xgmi.links, pcie.link and pcie.acs. If it stays slow, drain the node.")


def link_host(record: Record) -> Iterator[Finding]:
    """Data copied to the host and back is intact, and both directions reach `rocm_expect.host_gb_s`.

    Without that key only the faster direction counts, since either one also depends on the host. It then fails below
    half of the catalog's floor, and warns below that floor or below 75% of the node's median.
    """
    values = {key: value for key in record.devices for value in record.values("host", key)}
    stated = record.request.expect.get("host_gb_s")
    pick, way = (max, "faster") if stated is None else (min, "slower")
    figures = {key: rounded(pick(v["host_to_gpu_gb_s"], v["gpu_to_host_gb_s"])) for key, v in values.items()}
    wrong = [key for key, value in values.items() if value["wrong_words"]]
    if is_most(wrong, values):
        summary = f"Data copied to the host and back has changed on {len(wrong)} of {len(values)} GPUs."
        yield fail(None, summary, fix=setup_advice(record).after("Check the host's memory and the IOMMU."))
        return
    what = f"The {way} direction of the host link runs"
    fix = by_hand("node", "Check pcie.link, and reseat the GPU or its riser.")
    judged, far = {}, {}
    for key, value in values.items():
        if value["wrong_words"]:
            summary = f"Data copied to the host and back has changed; wrong words: {value['wrong_words']}."
            yield fail(key, summary, fix=REPLACE, observed=value["wrong_words"], expected=0)
        else:
            advised = advised_floor(record, getattr(record.model(key), "host_gb_s", None), list(figures.values()))
            judged[key] = judge_speed(key, what, "GB/s", figures[key], stated, advised, fix)
            far[key] = far_too_slow(key, what, "GB/s", figures[key], catalog_floor(record, "host_gb_s", key), fix)
    yield from each_speed(judged, far, setup_advice(record).after("Check pcie.link, the IOMMU and the host's load."))


def link_peer(record: Record) -> Iterator[Finding]:
    """Data copied between each pair of GPUs, in both directions, is intact and reaches `rocm_expect.peer_gb_s`.

    Without that key, pairs in one XGMI hive fail below half of the catalog's floor. They warn below that floor, or
    below 75% of the median of such pairs, since a dead link's traffic takes a slower detour.
    """
    pairs = record.every("peer")
    in_hive = [pair["value"]["gb_s"] for pair in pairs if "value" in pair and _in_full_mesh(record, pair)]
    findings = [_pair(record, pair, in_hive) for pair in pairs]
    problems = [finding for finding in findings if finding["status"] != "pass"]
    if len(pairs) > 1 and {pair.get("trouble") for pair in pairs} in [{kind} for kind in FAULTS]:
        summary = f"All {len(pairs)} copies that were tried failed alike. {findings[0]['summary']}"
        yield unknown(None, summary, fix=setup_advice(record).after("Check xgmi.links and pcie.acs."))
        return
    wrong = [pair for pair in pairs if "value" in pair and pair["value"]["wrong_words"]]
    if _is_widespread(record, wrong, pairs):
        summary = f"Data has changed in {len(wrong)} of {len(pairs)} copies between GPUs."
        yield fail(None, summary, fix=setup_advice(record).after("Check pcie.acs and the IOMMU."))
        return
    slow = [pair for pair in pairs if _far_too_slow_pair(record, pair)]
    if _is_widespread(record, slow, pairs):
        alike = [finding for pair, finding in zip(pairs, findings) if pair in slow]
        fix = setup_advice(record).after("Check xgmi.links and pcie.acs.")
        problems = [slow_alike(alike, f"{len(pairs)} copies", fix), *(each for each in problems if each not in alike)]
    gpus = len(record.first("together").get("keys", ()))
    untried = gpus * (gpus - 1) - len(pairs)
    if untried:
        fix = by_hand("node", "Repair the pairs that failed, and run again.") if problems else MORE_TIME
        problems.append(unknown(None, f"{untried} of {gpus * (gpus - 1)} copies between GPUs were not tried.", fix=fix))
    yield from problems
    if pairs and not problems:
        slowest = min(finding["observed"] for finding in findings)
        yield ok(None, f"All {len(pairs)} copies between GPUs are intact; the slowest runs at {slowest:g} GB/s.")


def _is_widespread(record: Record, failed: Sequence[Mapping[str, Any]], pairs: Sequence[Mapping[str, Any]]) -> bool:
    """Whether most copies failed, and no one GPU explains it. With few GPUs, most copies touch any one of them."""
    suspects = [key for key in record.devices if all(key in (pair["source"], pair["target"]) for pair in failed)]
    return is_most(failed, pairs) and len(suspects) != 1


def _in_full_mesh(record: Record, pair: Mapping[str, Any]) -> bool:
    """Whether the pair should have a direct link like every other.

    On an MI250, pairs of dies have from none to four.
    """
    model = record.model(pair["source"])
    hives = {record.facts(pair[end]).get("xgmi_hive") for end in ("source", "target")}
    return len(hives) == 1 and None not in hives and bool(model and model.name != "MI250")


def _subject(pair: Mapping[str, Any]) -> str:
    return f"{pair['source']} -> {pair['target']}"


def _what(pair: Mapping[str, Any]) -> str:
    return "A direct copy runs" if pair["value"]["direct"] else "A copy through the host runs"


def _far_too_slow_pair(record: Record, pair: Mapping[str, Any]) -> Finding | None:
    if "value" not in pair or pair["value"]["wrong_words"] or not _in_full_mesh(record, pair):
        return None
    floor = catalog_floor(record, "peer_gb_s", pair["source"], pair["target"])
    return far_too_slow(_subject(pair), _what(pair), "GB/s", rounded(pair["value"]["gb_s"]), floor, SLOW_LINK)


def _pair(record: Record, pair: Mapping[str, Any], in_hive: list[float]) -> Finding:
    subject = _subject(pair)
    if "trouble" in pair:
        return trouble(subject, "The pair", "a copy", pair, REPLACE.after("Check xgmi.links and pcie.acs."))
    value = pair["value"]
    if value["wrong_words"]:
        summary = f"Data copied between the GPUs has changed; wrong words: {value['wrong_words']}."
        return fail(subject, summary, fix=REPLACE.after("Check pcie.acs and the IOMMU."))
    model = record.model(pair["source"])
    advised = advised_floor(record, model.peer_gb_s, in_hive) if model and _in_full_mesh(record, pair) else None
    stated = record.request.expect.get("peer_gb_s")
    judged = judge_speed(subject, _what(pair), "GB/s", rounded(value["gb_s"]), stated, advised, SLOW_LINK)
    return _far_too_slow_pair(record, pair) or judged


def collective_correct(record: Record) -> Iterator[Finding]:
    """An all-reduce through RCCL over the node's GPUs gives the right sums on each GPU, at 8 bytes, 1 MiB and 1 GiB.

    A failure is retried without the legacy IPC mode, with the Simple protocol, and without peer-to-peer; the finding
    says which helps. The same error on every GPU is unknown, and quotes RCCL. Wrong sums on most GPUs fail, but blame
    no GPU.
    """
    tries = record.every("all_reduce")
    if not tries:
        return
    problem = _all_reduce_problem(tries[0]["ranks"])
    workaround = next((each["variables"] for each in tries[1:] if _all_reduce_problem(each["ranks"]) is None), None)
    if missing := missing_library(record, "collectives"):
        yield unknown(None, f"There is no {missing[0]}, so no all-reduce ran.", fix=missing[1])
    elif problem is None:
        yield ok(None, f"An all-reduce over {len(tries[0]['ranks'])} devices gave the right sums.")
    elif workaround and LEGACY_IPC in workaround:
        fix = by_hand(
            "setup",
            f"The driver lacks the call that this mode needs. Set {LEGACY_IPC}=0 for jobs (in fabric_env, and in an "
            "image that sets it), or install AMD's driver (amdgpu_driver_version).",
        )
        yield fail(LEGACY_IPC, f"{problem['summary']} It works with {LEGACY_IPC}=0.", fix=fix)
    elif workaround and PROTOCOL in workaround:
        fix = by_hand(
            problem["blame"],
            f"RCCL's protocols for small messages fail here. Try a newer RCCL. Until then, set {PROTOCOL}=Simple for "
            "jobs, and where the kernels run.",
        )
        yield fail(problem["subject"], f"{problem['summary']} It works with {PROTOCOL}=Simple.", fix=fix)
    elif workaround:
        fix = by_hand(
            "setup" if is_most(_wrong_sums(tries[0]["ranks"]), tries[0]["ranks"]) else "node",
            "Check pcie.acs and kernel.cmdline (iommu=pt). Until then, set NCCL_P2P_DISABLE=1 for jobs.",
        )
        yield fail(problem["subject"], f"{problem['summary']} It works with NCCL_P2P_DISABLE=1.", fix=fix)
    else:
        yield problem


def _all_reduce_problem(ranks: Mapping[str, Mapping[str, Any]]) -> Finding | None:
    cause = by_hand("setup", "Run rccl-tests with NCCL_DEBUG=INFO for the cause.")
    fix = REPLACE.after(cause.advice)
    # The rank that fails first makes its peers fail, so causes come before what may be their effects.
    for kind in ("crashed", "unable", *FAULTS, "late"):
        keys = [key for key, outcome in ranks.items() if outcome.get("trouble") == kind]
        if keys and kind == "unable":
            summary = f"An all-reduce could not run: {ranks[keys[0]]['detail'].rstrip('.')}."
            return unknown(None, summary, fix=cause._replace(advice=f"{cause} If memory is short, free it."))
        if keys:
            subject, alike = keys[0] if len(keys) == 1 else None, len(keys) == len(ranks)
            who = "The GPU" if subject else f"{len(keys)} GPUs"
            finding = trouble(subject, who, "an all-reduce", ranks[keys[0]], cause if alike else fix)
            return unknown(None, finding["summary"], fix=cause) if alike and kind in ("crashed", "error") else finding
    wrong = _wrong_sums(ranks)
    if not wrong:
        return None
    if is_most(wrong, ranks):  # every rank adds up every GPU's data, so this points to no GPU
        summary = f"An all-reduce gave wrong sums on {len(wrong)} of {len(ranks)} GPUs."
        return fail(None, summary, fix=cause.after("Suspect RCCL or the driver, unless another check names a GPU."))
    summary = f"An all-reduce gave wrong sums on {', '.join(wrong)}."
    return fail(wrong[0] if len(wrong) == 1 else None, summary, fix=fix)


def _wrong_sums(ranks: Mapping[str, Mapping[str, Any]]) -> list[str]:
    return [key for key, outcome in ranks.items() if "value" in outcome and outcome["value"]["wrong_words"]]


def collective_bandwidth(record: Record) -> Iterator[Finding]:
    """The bus bandwidth of that all-reduce reaches 80% of the floor for rccl-tests, which uses more data. Less warns.

    Unless `rocm_expect.all_reduce_gb_s` is set, less than half of that fails, but blames no GPU.
    """
    result = all_reduce_result(record)
    if result.get("correct") and result["peer_to_peer"]:
        model, floor = record.model(result["gpus"][0]), None
        hives = {record.facts(key).get("xgmi_hive") for key in result["gpus"]}
        if model and model.full_set == len(result["gpus"]) and len(hives) == 1 and None not in hives:
            floor = model.all_reduce_gb_s
        can_fail = floor and catalog_floor(record, "all_reduce_gb_s", *result["gpus"])
        if record.platform != "cpu" and len(result["gpus"]) >= len(record.gpus):  # fewer GPUs have fewer links
            floor = record.request.expect.get("all_reduce_gb_s", floor)
        advised = SHARE_OF_RCCL_FLOOR * floor if floor else None
        what, figure = "An all-reduce moves data", result["busbw_gb_s"]
        fix = setup_advice(record).after("Check link.peer, xgmi.links and the variables NCCL_* and RCCL_*.")
        far = far_too_slow(None, what, "GB/s", figure, advised, fix) if can_fail else None
        yield far or judge_speed(None, what, "GB/s", figure, None, advised, SLOW_LINK)
    elif record.every("all_reduce") and not record.request.wants("collective.correct"):
        fix = by_hand("setup", "Take collective.correct out of skip, and it will say why.")
        yield unknown(None, "The all-reduce failed.", fix=fix)
