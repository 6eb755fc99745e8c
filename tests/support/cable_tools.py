#!/usr/bin/python3
"""Stands in for mlxlink, ethtool and nicctl, by the name of its link, in the formats that _parse/cables.py cites.

cables.json beside the link maps a PCI address or an interface to what differs from a healthy cable. Counters start
above zero, and grow by the given amount with each call. It refuses any other command.
"""

import json
import math
import sys
from pathlib import Path

HERE = Path(sys.argv[0]).parent


def lines(fields, indent="", width=32):
    return "".join(f"{indent}{name:<{width}}: {value}\n" for name, value in fields.items())


def mlxlink(serial="MT1", advice="No issue was observed", raw="3E-7", effective="15E-255", light="1.2,0.9,1,1.1"):
    return "\nTroubleshooting Info\n--------------------\n" + lines(
        {
            "Recommendation": f"\x1b[32m{advice}\n\x1b[0m",
            "Vendor Serial Number": serial,
            "Temperature [C]": "51 [-5..75]" if light else "N/A",
            "Rx Power Current [dBm]": f"{light} [-8.4..6]" if light else "N/A",
            "Effective Physical BER": effective,
            "Raw Physical Errors Per Lane": "9,9,9,9",
            "Raw Physical BER": raw,
        }
    )


def module(serial="BC1", light=(1, 1, 1, 1), heat=51, **_counters):
    def power(mw):
        return f"{mw:.4f} mW / {10 * math.log10(mw) if mw else -math.inf:.2f} dBm"

    def degrees(celsius):
        return f"{celsius:.2f} degrees C / {celsius * 1.8 + 32:.2f} degrees F"

    fields = {"Vendor SN": serial, "Module temperature": degrees(heat), "Laser rx power low alarm   (Chan 1)": "On"}
    fields.update({f"Rcvr signal avg optical power (Channel {n})": power(mw) for n, mw in enumerate(light, 1)})
    for side, mw, celsius in (("high", 4, 75), ("low", 0.1, -5)):
        fields[f"Laser rx power {side} alarm threshold"] = power(mw)
        fields[f"Module temperature {side} alarm threshold"] = degrees(celsius)
    return lines(fields, "\t", 42)


def counter(name, gain):
    path = HERE / f"count-{name}"
    path.write_text(str(int(path.read_text()) + gain if path.exists() else 10**6))
    return path.read_text()


def answer(tool, words):
    cables = json.loads((HERE / "cables.json").read_text())
    if tool == "mlxlink" and words[:1] + words[2:] == ["-d", "-m", "-c"]:
        return mlxlink(**cables.get(words[1], {}))
    if tool == "ethtool" and words[:-1] == ["-m"]:
        return module(**cables.get(words[-1], {}))
    if tool == "ethtool" and words[:-1] == ["-I", "--show-fec"]:
        own, name = cables.get(words[-1], {}), words[-1]
        counts = {key: counter(name + key, own.get(key, 0)) for key in ("uncorrectable_blocks", "corrected_bits")}
        return f"FEC parameters for {name}:\nActive FEC encoding: RS\nStatistics:\n{lines(counts, '  ', 0)}"
    cards = [name for name in cables if ":" in name]
    if tool == "nicctl" and words == ["show", "card", "-j"]:
        return json.dumps({"nic": [{"id": f"id-{bdf}", "pcie_bdf": "0000:01:00.0", "eth_bdf": bdf} for bdf in cards]})
    if tool == "nicctl" and words == ["show", "port", "statistics", "-j"]:
        lost = {bdf: {"rsfec_uncorrectable_word": counter(bdf, cables[bdf]["lost"])} for bdf in cards}
        return json.dumps({"nic": [{"id": f"id-{bdf}", "port": [{"statistics": lost[bdf]}]} for bdf in cards]})
    sys.exit(f"{tool}: bad command line argument(s)")


if __name__ == "__main__":
    print(answer(Path(sys.argv[0]).name, sys.argv[1:]))
