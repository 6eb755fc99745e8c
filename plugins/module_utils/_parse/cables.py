"""What mlxlink, ethtool and nicctl say of a port's cable.

Sources: Mellanox/mstflint (mlxlink/modules/mlxlink_commander.cpp), ethtool (cmis.c, qsfp.c, sff-common.c and
netlink/fec.c), and the samples of nicctl in ROCm/device-metrics-exporter (docker/mockdata/nic).
"""

from __future__ import annotations

import json
import re
from typing import NamedTuple

RECEIVED, SENT, HEAT = "receive power", "transmit power", "temperature"
_NUMBER = r"-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?"


class Reading(NamedTuple):
    name: str
    unit: str
    lanes: list[float]
    low: float  # the module's own alarm limits
    high: float


class Cable(NamedTuple):
    serial: str | None = None
    readings: tuple[Reading, ...] = ()
    raw_ber: float | None = None  # before error correction
    effective_ber: float | None = None  # after it
    bad_signal: bool = False  # in the adapter's own judgement
    lost_blocks: int | None = None  # the blocks that could not be corrected while we watched


class Corrections(NamedTuple):
    """Counters of forward error correction."""

    corrected_bits: int | None
    lost_blocks: int | None


def _fields(text: str) -> dict[str, str]:
    plain = re.sub(r"\x1b\[[0-9;]*m", "", text)
    pairs = (line.partition(":") for line in plain.splitlines())
    return {name.strip(): value.strip() for name, _colon, value in pairs if value.strip() not in ("", "N/A")}


def _number(text: str | None, unit: str = "") -> float | None:
    found = re.search(rf"({_NUMBER}|-inf){unit}", text or "")
    return float(found[1]) if found else None


def mlxlink(text: str) -> Cable:
    """From `mlxlink -d DEVICE -m -c`. It gives only the lanes that the port uses."""
    fields, readings = _fields(text), []
    titles = {RECEIVED: ("Rx Power Current", "dBm"), SENT: ("Tx Power Current", "dBm"), HEAT: ("Temperature", "C")}
    for name, (title, unit) in titles.items():
        if found := re.fullmatch(rf"(.+) \[({_NUMBER})\.\.({_NUMBER})\]", fields.get(f"{title} [{unit}]", "")):
            lanes = [float(lane) for lane in re.findall(_NUMBER, found[1])]
            readings.append(Reading(name, unit, lanes, float(found[2]), float(found[3])))
    return Cable(
        fields.get("Vendor Serial Number"),
        tuple(readings),
        _number(fields.get("Raw Physical BER")),
        _number(fields.get("Effective Physical BER")),
        "Bad signal integrity" in fields.get("Recommendation", ""),
    )


def ethtool_module(text: str) -> Cable:
    """From `ethtool -m INTERFACE`. Its flags are not read: a module latches them, as when a link comes up."""
    fields, readings = _fields(text), []
    titles = {
        RECEIVED: (r"(Rcvr|Receiver) signal .*", "Laser rx power", "dBm"),
        SENT: (r"Transmit avg optical power.*|Laser output power", "Laser output power", "dBm"),
        HEAT: ("Module temperature", "Module temperature", "C"),
    }
    for name, (title, limit, unit) in titles.items():
        suffix = f" (?:degrees )?{unit}"
        lanes = [_number(value, suffix) for key, value in fields.items() if re.fullmatch(title, key)]
        low, high = (_number(fields.get(f"{limit} {side} alarm threshold"), suffix) for side in ("low", "high"))
        if lanes and low is not None and high is not None:
            readings.append(Reading(name, unit, [lane for lane in lanes if lane is not None], low, high))
    return Cable(fields.get("Vendor SN"), tuple(readings))


def ethtool_corrections(text: str) -> Corrections:
    """From `ethtool -I --show-fec INTERFACE`."""
    counts = {name: int(value) for name, value in _fields(text).items() if value.isdecimal()}
    return Corrections(counts.get("corrected_bits"), counts.get("uncorrectable_blocks"))


def nicctl_corrections(cards: str, statistics: str) -> dict[str, Corrections]:
    """By the PCI address of the Ethernet function, from `nicctl show card -j` and `show port statistics -j`."""
    try:
        places = {card["id"]: card["eth_bdf"] for card in json.loads(cards)["nic"]}
        return {
            places[card["id"]]: Corrections(None, int(card["port"][0]["statistics"]["rsfec_uncorrectable_word"]))
            for card in json.loads(statistics)["nic"]
            if len(card["port"]) == 1  # the samples do not show which of several ports is whose
        }
    except (ValueError, KeyError, TypeError):
        return {}
