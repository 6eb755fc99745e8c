"""Which RDMA ports and interfaces a job will use."""

from __future__ import annotations

import re

from .network import Interface, Port


def selects(setting: str, name: str, port: int | None = None) -> bool:
    """RCCL's rule for NCCL_IB_HCA and NCCL_SOCKET_IFNAME: prefixes, = for whole names, ^ to exclude, :port."""
    exclude, exact = setting.startswith("^"), setting.lstrip("^").startswith("=")
    for entry in entries(setting):
        stem, _colon, rest = entry.partition(":")
        number = rest.partition(":")[0]
        if (name == stem if exact else name.startswith(stem)) and (port is None or number in ("", str(port))):
            return not exclude
    return exclude


def entries(setting: str) -> list[str]:
    return re.findall(r"[^,\s]+", setting.lstrip("^="))


def mark(ports: list[Port], interfaces: list[Interface], setting: str | None, gpus: int) -> list[Port]:
    """The ports, with ``fabric`` set on those that NCCL_IB_HCA names or, without it, that look like the fabric."""
    allowed = [port for port in ports if not setting or selects(setting, port.device, port.port)]
    # Whole names are a deliberate choice. A prefix such as "mlx5", or an exclusion, also sweeps up spare ports.
    named = setting and setting[0] != "^" and all(
        any(port.device == entry.partition(":")[0] for port in ports) for entry in entries(setting)
    )  # fmt: skip
    chosen = allowed if named else _likely(allowed, interfaces, gpus) or (allowed if setting else [])
    return [port._replace(fabric=port in chosen) for port in ports]


def _likely(ports: list[Port], interfaces: list[Interface], gpus: int) -> list[Port]:
    front_end = {interface.name for interface in interfaces if interface.default_route}
    kinds: dict[tuple[str | None, ...], list[Port]] = {}
    for port in ports:
        if "bond" not in port.device and not (port.link_layer == "Ethernet" and port.interface in front_end):
            make = port.pcie.id if port.pcie else _stem(port)
            kinds.setdefault((port.link_layer, make, port.adapter), []).append(port)

    def capacity(kind: list[Port]) -> tuple[float, bool]:
        return len(kind) * max(port.rate_gbit_s or 0 for port in kind), any(port.active for port in kind)

    best = max(kinds.values(), key=capacity, default=[])
    top = max((port.rate_gbit_s or 0 for port in best if port.active), default=0)
    fastest = [port for port in best if port.active and (port.rate_gbit_s or 0) == top]
    # One fast port for each GPU is a whole fabric, as is one similarly named port each. Others are storage or spare.
    named_alike = ([port for port in best if _stem(port) == stem] for stem in dict.fromkeys(map(_stem, best)))
    return next((ports for ports in (fastest, *named_alike) if gpus > 1 and len(ports) == gpus), best)


def _stem(port: Port) -> str:
    """A port's name without its numbers. udev adds a second PCI domain to the name, as in roceP1p5s0."""
    return re.sub(r"(P\d+p|p?[\d_]).*", "", port.device)
