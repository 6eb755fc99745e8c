"""How each kind of adapter is read and set. The commands are those of ROCm/mori's tools/env_setup.sh, for one port.

A state is plain data. ``steps`` lead from any state to any other, so they also serve at boot and for undoing.
"""

from __future__ import annotations

import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..._node.facts import qos
from ..._node.facts.network import NET, Port
from ..._parse import qos_dcb, qos_nicctl
from ..._system.changes import SetupError, output, read
from ..at_boot.classes import opened

State = dict[str, Any]
Step = dict[str, Any]
Site = Mapping[str, Any]
CNP_GBIT_S = 10
# What AMD's guides, ROCm/mori and ROCm/cvs all give a Pollara.
DCQCN = {
    "--token-bucket-size": "800000",
    "--ai-rate": "160",
    "--hai-rate": "300",
    "--rate-increase-byte-count": "431068",
    "--rate-increase-threshold": "1",
    "--rate-increase-interval": "1",
    "--rate-reduce-monitor-period": "1",
    "--initial-alpha-value": "64",
    "--alpha-update-g": "512",
    "--alpha-update-interval": "1",
}


def program(name: str, package: str) -> str:
    path = shutil.which(name)
    if not path:
        raise SetupError(f"fabric_qos needs the program {name} on this node. Install {package}.")
    return path


def _marks(site: Site) -> dict[str, int]:
    return {str(site["dscp"]): site["priority"], str(site["cnp_dscp"]): site["cnp_priority"]}


def _pairs(table: Mapping[str, Any]) -> list[str]:
    return [f"{key}:{table[key]}" for key in sorted(table, key=int)]


def _numbers(folder: Path, names: list[str]) -> dict[str, int]:
    """The numbers in the files of these names. A file that the driver lacks is left out."""
    texts = {name: (read(folder / name) or "").strip() for name in names}
    return {name: int(text, 0) for name, text in texts.items() if re.fullmatch(r"0x[0-9a-f]+|0|[1-9]\d*", text)}


class Adapter:
    def __init__(self, root: Path, port: Port, interface: str) -> None:
        self.root, self.port, self.interface = root, port, interface

    def read(self) -> State:
        raise NotImplementedError

    def wanted(self, before: State, site: Site) -> State:
        """``before`` is its state as we first found it."""
        raise NotImplementedError

    def steps(self, now: State, to: State) -> list[Step]:
        raise NotImplementedError


class _Dcb(Adapter):
    def _dcb(self, kind: str, verb: str, *words: str) -> list[str]:
        return [program("dcb", "iproute2 5.11 or newer"), "-N", kind, verb, "dev", self.interface, *words]

    def read(self) -> State:
        pfc, apps = qos_dcb.table(output(self._dcb("pfc", "show")), "prio-pfc"), output(self._dcb("app", "show"))
        return {
            "pfc": [int(priority) for priority, state in pfc.items() if state == "on"],
            "dscp": {mark: int(priority) for mark, priority in qos_dcb.table(apps, "dscp-prio").items()},
        }

    def steps(self, now: State, to: State) -> list[Step]:
        """The commands that lead to a state.

        They avoid `dcb app replace`: it deletes the old entry last, and these drivers then drop the new one, or fail.
        """
        commands = [
            self._dcb("pfc", "set", "prio-pfc", "all:off", *(f"{priority}:on" for priority in to["pfc"])),
            self._dcb("app", "flush", "dscp-prio"),
            *([self._dcb("app", "add", "dscp-prio", *_pairs(to["dscp"]))] if to["dscp"] else []),
        ]
        return [{"run": command} for command in commands]


class ConnectX(_Dcb):
    """Only NVIDIA's own driver has the files for congestion control. mlxconfig would need a reset."""

    def read(self) -> State:
        names = [f"roce_{side}/enable/{priority}" for side in ("np", "rp") for priority in range(8)]
        return {
            **super().read(),
            "ecn": _numbers(self.root / NET / self.interface / "ecn", [*names, "roce_np/cnp_dscp"]),
        }

    def wanted(self, before: State, site: Site) -> State:
        ecn = {f"roce_{side}/enable/{site['priority']}": 1 for side in ("np", "rp")}
        ecn = {**ecn, "roce_np/cnp_dscp": site["cnp_dscp"]} if site["congestion_control"] else {}
        return {
            "pfc": [site["priority"]],
            "dscp": {**{str(mark): mark // 8 for mark in range(64)}, **_marks(site)},  # as `mlnx_qos --trust dscp`
            "ecn": {name: ecn.get(name, value) for name, value in before["ecn"].items()},
        }

    def steps(self, now: State, to: State) -> list[Step]:
        texts = [[name, str(value)] for name, value in sorted(to["ecn"].items())]
        return super().steps(now, to) + ([{"folder": f"{NET}/{self.interface}/ecn", "write": texts}] if texts else [])


class Thor(_Dcb):
    """Only Broadcom's own driver has the files for congestion control."""

    SWITCHES = ("disable_prio_vlan_tx", "ecn_marking", "ecn_enable", "cc_mode")
    CLASSES = {"roce_prio": "priority", "cnp_prio": "cnp_priority", "roce_dscp": "dscp", "cnp_dscp": "cnp_dscp"}  # noqa: RUF012

    def _has_cnp_queue(self) -> bool:
        """Whether the firmware has a CNP queue. It then takes its classes from dcb, and refuses them in configfs."""
        info = read(self.root / qos.THOR_DEBUG / self.port.device / "info") or ""
        return bool(re.search(r"fw_service_prof_type_sup\s*:\s*1\b", info))

    def read(self) -> State:
        ets, apps = output(self._dcb("ets", "show")), output(self._dcb("app", "show"))
        pause = output([program("ethtool", "ethtool"), "-a", self.interface])
        names = [*self.SWITCHES, *(() if self._has_cnp_queue() else self.CLASSES)]
        with opened(self.root / qos.THOR_CONFIG / self.port.device) as folder:
            congestion = _numbers(folder / f"ports/{self.port.port}/cc", names)
        return {
            **super().read(),
            "udp": qos_dcb.table(apps, "dgram-port-prio"),
            "ets": {name: qos_dcb.table(ets, name) for name in ("tc-tsa", "tc-bw", "prio-tc")},
            "pause": {side.lower(): state for side, state in re.findall(r"(?m)^([RT]X):\s+(on|off)", pause)},
            "cc": congestion,
        }

    def wanted(self, before: State, site: Site) -> State:
        def eight(rest: str, own: Mapping[int, object]) -> dict[str, str]:
            return {str(number): str(own.get(number, rest)) for number in range(8)}

        congestion = dict.fromkeys(self.SWITCHES if site["congestion_control"] else self.SWITCHES[:1], 1)
        congestion.update({name: site[key] for name, key in self.CLASSES.items()})
        return {
            "pfc": [site["priority"]],
            "dscp": _marks(site),
            "udp": {**before["udp"], qos_dcb.ROCE_PORT: str(site["priority"])},
            "ets": {
                "tc-tsa": eight("strict", {0: "ets", 1: "ets"}),
                "tc-bw": eight("0", {0: 100 - site["share"], 1: site["share"]}),
                "prio-tc": eight("0", {site["priority"]: 1, site["cnp_priority"]: 2 * self._has_cnp_queue()}),
            },
            "pause": {"rx": "off", "tx": "off"},  # pausing the whole link excludes PFC
            "cc": {name: congestion.get(name, value) for name, value in before["cc"].items()},
        }

    def steps(self, now: State, to: State) -> list[Step]:
        pause = [word for side in sorted(to["pause"]) for word in (side, to["pause"][side])]
        ets = [word for name, table in sorted(to["ets"].items()) for word in (name, *_pairs(table))]
        udp = [
            {"run": self._dcb("app", "del", "dgram-port-prio", pair), "optional": True} for pair in _pairs(now["udp"])
        ]
        udp += [
            {"run": self._dcb("app", "add", "dgram-port-prio", pair), "optional": True} for pair in _pairs(to["udp"])
        ]
        # Older drivers read every number as hexadecimal.
        texts = [
            [f"ports/{self.port.port}/cc/{name}", hex(value)]
            for name, value in [*sorted(to["cc"].items()), ("apply", 1)]
        ]
        return [
            {"run": [program("ethtool", "ethtool"), "-A", self.interface, *pause], "optional": True},
            {"run": self._dcb("pfc", "set", "prio-pfc", "all:off")},
            {"run": self._dcb("ets", "set", *ets)},
            *super().steps(now, to),
            *udp,
            *([{"folder": f"{qos.THOR_CONFIG}/{self.port.device}", "write": texts}] if to["cc"] else []),
        ]


class Nicctl:
    """One reading of all Pollara cards."""

    def __init__(self) -> None:
        self.program = program("nicctl", "it from AMD's AI NIC software")
        self.cards: dict[str, qos_nicctl.Card] = {}
        self.is_all_ours = False
        self.refresh()

    def refresh(self) -> None:
        text = "\n".join(output([self.program, "show", what]) for what in ("qos", "port", "dcqcn"))
        self.cards = qos_nicctl.cards(text.splitlines())


class Pollara(Adapter):
    def __init__(self, root: Path, port: Port, interface: str, nicctl: Nicctl) -> None:
        super().__init__(root, port, interface)
        self._nicctl = nicctl

    def _card(self) -> qos_nicctl.Card:
        card = qos.card_of(self.port, self._nicctl.cards)
        if not card or len(card.ports) != 1 or not all({"pfc", "pause"} <= set(each) for each in card.ports.values()):
            raise SetupError(
                f"nicctl does not show {self.port} as a card with one port, which is all that fabric_qos can set. "
                "Look at `nicctl show qos` and `nicctl show port`, and set it by hand."
            )
        return card

    def read(self) -> State:
        (port,) = self._card().ports.values()
        if port.get("classification") != "DSCP" and not self._nicctl.is_all_ours:
            raise SetupError(
                f"{self.port} classifies by VLAN tag, and nicctl changes that only for all cards, some of which must "
                "be left alone. If that is safe, run `nicctl update qos --classification-type dscp` yourself."
            )
        marks = {str(mark): port.get("dscp", {}).get(str(mark), 0) for mark in range(64)}
        rows = {
            key: [row["share"], row["limit"]]
            for key, row in port.get("scheduling", {}).items()
            if int(key) in marks.values()
        }
        return {
            "pause": port["pause"],
            "pfc": port["pfc"],
            "dscp": marks if port.get("classification") == "DSCP" else dict.fromkeys(marks, 0),
            "scheduling": rows if len(rows) > 1 else {str(marks["0"]): [100, 0]},  # a lone priority shows no share
            "dcqcn": self._card().dcqcn.get(self.port.device),
        }

    def wanted(self, before: State, site: Site) -> State:
        rest = min({0, 1, 2} - {site["priority"], site["cnp_priority"]})
        shares = {
            rest: [100 - site["share"], 0],
            site["priority"]: [site["share"], 0],
            site["cnp_priority"]: [0, CNP_GBIT_S],
        }
        dcqcn = {**(before["dcqcn"] or DCQCN), "--cnp-dscp": str(site["cnp_dscp"])}
        return {
            "pause": {"type": "pfc", "rx": "enabled", "tx": "enabled"},
            "pfc": [site["priority"]],
            "dscp": {**{str(mark): rest for mark in range(64)}, **_marks(site)},
            "scheduling": {str(priority): row for priority, row in shares.items()},
            "dcqcn": dcqcn if site["congestion_control"] else before["dcqcn"],
        }

    def steps(self, now: State, to: State) -> list[Step]:
        """The commands that lead to a state.

        Marks come first, since the firmware will not schedule a priority with none.
        """
        update, (name,) = [self._nicctl.program, "update"], self._card().ports
        own, pause, rows = [*update, "qos", "-p", name], to["pause"], dict(sorted(to["scheduling"].items()))
        commands = [[*update, "qos", "--classification-type", "dscp"]] if self._nicctl.is_all_ours else []
        sides = [word for side in ("rx", "tx") for word in (f"--{side}-pause", pause[side].removesuffix("d"))]
        commands.append([*update, "port", "-p", name, "--pause-type", pause["type"], *sides])
        for priority in sorted(set(to["dscp"].values())):
            marks = ",".join(
                sorted((mark for mark, own_priority in to["dscp"].items() if own_priority == priority), key=int)
            )
            commands.append([*own, "dscp-to-priority", "--dscp", marks, "--priority", str(priority)])
        shares, limits = (",".join(str(row[place]) for row in rows.values()) for place in (0, 1))
        commands.append([*own, "scheduling", "--priority", ",".join(rows), "--dwrr", shares, "--rate-limit", limits])
        commands += [[*own, "pfc", "--priority", str(priority), "--no-drop", "enable"] for priority in to["pfc"]]
        if to["dcqcn"] or now["dcqcn"]:
            flags = [word for pair in sorted(to["dcqcn"].items()) for word in pair] if to["dcqcn"] else ["--disable"]
            commands.append([*update, "dcqcn", "--roce-device", self.port.device, "--profile-id", "1", *flags])
        off = [
            [*own, "pfc", "--priority", str(each), "--no-drop", "disable"]
            for each in now["pfc"]
            if each not in to["pfc"]
        ]
        return [*({"run": command, "optional": True} for command in off), *({"run": command} for command in commands)]
