#!/usr/bin/python3
"""AMD's nicctl, for the cards in the JSON file beside it. The layouts are those of the published samples.

As the real one does, it exits with 0 where it finds no card, and refuses to schedule a priority with no DSCP value.
"""

import argparse
import json
import os
import sys
from pathlib import Path

DCQCN = {
    "ai-rate": "Rate increase in AI phase",
    "rate-increase-byte-count": "Rate increase byte count",
    "alpha-update-g": "Alpha update G value",
    "alpha-update-interval": "Alpha update interval",
    "hai-rate": "Rate increase in HAI phase",
    "initial-alpha-value": "Initial alpha value",
    "rate-reduce-monitor-period": "Rate reduce monitor period",
    "rate-increase-threshold": "Rate increase threshold",
    "rate-increase-interval": "Rate increase interval",
    "token-bucket-size": "Token bucket size",
    "cnp-dscp": "DSCP value used for CNP",
}


def new_card(address, device):
    port = f"00000000-0001-4242-4242-0000000000{address[5:7]}"
    card = {"address": address, "device": device, "port": port, "classification": "DSCP", "marks": [0] * 64}
    return {**card, "pfc": [], "rows": {"0": [0, 0]}, "pause": ["PFC", "enabled", "enabled"], "dcqcn": None}


def spans(marks):
    starts, ends = ([mark for mark in marks if mark + step not in marks] for step in (-1, 1))
    return ", ".join(f"{first}-{ends[at]}" if ends[at] > first else str(first) for at, first in enumerate(starts))


def show_qos(card):
    yield f"Port : {card['port']}\n\n  Classification type         : {card['classification']}\n\n  DSCP-to-priority :"
    own = {to: [mark for mark in range(64) if card["marks"][mark] == to] for to in sorted(set(card["marks"]))}
    for to, marks in own.items():
        yield f"    DSCP bitmap               : 0x{sum(1 << mark for mark in marks):016x} ==> priority : {to}"
    yield from (f"    DSCP                      : {spans(marks)} ==> priority : {to}" for to, marks in own.items())
    yield f"\n  PFC :\n    PFC priority bitmap       : {sum(1 << each for each in card['pfc']):#x}"
    yield f"    PFC no-drop priorities    : {','.join(map(str, card['pfc']))}\n\n  Scheduling :\n    {'-' * 44}"
    yield "    Priority  Scheduling  Bandwidth Rate-limit"
    yield f"              Type        (in %age) (in Gbps)\n    {'-' * 44}"
    for to, (share, limit) in sorted(card["rows"].items()):
        yield f"    {to:10}strict      N/A       {limit}" if limit else f"    {to:10}DWRR        {share:<10}N/A"


def show_port(card):
    yield f"Port : {card['port']} (eth1/1)\n  Spec:\n    {'Type':41}: ETH"
    yield from (f"    {name:41}: {card['pause'][at]}" for at, name in enumerate(("Pause type", "RX pause", "TX pause")))
    yield f"  Status:\n    {'Operational status':41}: UP"


def show_dcqcn(card):
    yield f"{'ROCE device':43}: {card['device']}\n  {'DCQCN profile id':41}: 1"
    yield f"  {'Status':41}: {'Enabled' if card['dcqcn'] else 'Disabled'}"
    yield from (f"  {DCQCN[flag]:41}: {value}" for flag, value in (card["dcqcn"] or {}).items())


def numbers(text):
    ends = [part.split("-") for part in text.split(",")]
    return [number for own in ends for number in range(int(own[0]), int(own[-1]) + 1)]


def parser():
    top, switch = argparse.ArgumentParser(prog="nicctl update"), {"choices": ["enable", "disable"], "required": True}
    kinds = top.add_subparsers(dest="kind", required=True)
    port, qos, dcqcn = (kinds.add_parser(name, allow_abbrev=False) for name in ("port", "qos", "dcqcn"))
    port.add_argument("-p", required=True)
    port.add_argument("--pause-type", required=True)
    port.add_argument("--rx-pause", **switch)
    port.add_argument("--tx-pause", **switch)
    qos.add_argument("-p")
    qos.add_argument("--classification-type", choices=["dscp", "pcp"])
    parts = qos.add_subparsers(dest="part")
    flags = {"dscp-to-priority": ["--dscp"], "pfc": [], "scheduling": ["--dwrr", "--rate-limit"]}
    for name, own in flags.items():
        part = parts.add_parser(name, allow_abbrev=False)
        for flag in ("--priority", *own):
            part.add_argument(flag, type=numbers, required=True)
        if name == "pfc":
            part.add_argument("--no-drop", **switch)
    dcqcn.add_argument("--roce-device", required=True)
    dcqcn.add_argument("--profile-id", choices=["1"], required=True)
    dcqcn.add_argument("--disable", action="store_true")
    for flag in DCQCN:
        dcqcn.add_argument(f"--{flag}", dest=flag, type=int)
    return top


def update(card, asked):
    if asked.kind == "port":
        card["pause"] = [asked.pause_type.upper(), f"{asked.rx_pause}d", f"{asked.tx_pause}d"]
    elif asked.kind == "dcqcn":
        card["dcqcn"] = None if asked.disable else {flag: vars(asked)[flag] for flag in DCQCN if vars(asked)[flag]}
    elif asked.classification_type:
        card["classification"] = asked.classification_type.upper()
    elif asked.part == "dscp-to-priority":
        card["marks"] = [asked.priority[0] if mark in asked.dscp else to for mark, to in enumerate(card["marks"])]
    elif asked.part == "pfc":
        card["pfc"] = sorted({*card["pfc"], *asked.priority} - {*(asked.priority * (asked.no_drop == "disable"))})
    else:
        rows = {str(to): [asked.dwrr[at], asked.rate_limit[at]] for at, to in enumerate(asked.priority)}
        if not set(asked.priority) <= set(card["marks"]) or [0, 0] in rows.values() or sum(asked.dwrr) != 100:
            sys.exit("Invalid input")
        card["rows"] = rows


def main(verb, *words):
    path = Path(sys.argv[0]).with_suffix(".json")
    if not os.access(path, os.R_OK):
        print("No AMD NICs detected")
        return
    cards = json.loads(path.read_text())
    if verb == "show":
        for card in cards:
            print(f"NIC  : 00000000-0000-0000-0000-000000000001 ({card['address']})\n")
            print(*{"qos": show_qos, "port": show_port, "dcqcn": show_dcqcn}[words[0]](card), "", sep="\n")
        return
    asked = parser().parse_args(words)
    name = asked.roce_device if asked.kind == "dcqcn" else asked.p
    for card in [card for card in cards if name in (None, card["port"], card["device"])] or sys.exit("Not found"):
        if not card.get("deaf"):
            update(card, asked)
    path.write_text(json.dumps(cards))


if __name__ == "__main__":
    main(*sys.argv[1:])
