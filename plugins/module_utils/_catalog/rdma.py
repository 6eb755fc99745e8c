"""What the drivers of RDMA adapters count, what their libraries are called, and which firmware is bad.

The names are those of the kernel's mlx5, bnxt_re and ionic drivers, with the older ones of bnxt_re. A counter maps to
the gain between two runs that is worth a warning: a busy Ethernet fabric loses some packets in the ordinary way.
"""

from __future__ import annotations

from typing import NamedTuple

BURST = 100
LINK_DROPS = ("link_downed", "carrier_down_count")  # in counters/, and in the interface's folder
# In counters/, which ionic lacks, as do older releases of bnxt_re; the last is in the interface's statistics/.
WIRE_ERRORS = {
    "link_error_recovery": 1,
    "symbol_error": BURST,
    "port_rcv_errors": BURST,
    "local_link_integrity_errors": BURST,
    "excessive_buffer_overrun_errors": BURST,
    "rx_crc_errors": BURST,
}
# The rest are in hw_counters/.
ADAPTER_ERRORS = {"unrecoverable_err": 1, "res_tx_pci_err": 1, "res_rx_pci_err": 1, "rx_roce_errors": BURST}
# Packets that got no answer. A switch causes these too, and so does a peer whose job has died.
LOST_PACKETS = {
    **dict.fromkeys(("req_transport_retries_exceeded", "max_retry_exceeded", "req_tx_retry_excd_err"), 1),
    **dict.fromkeys(("local_ack_timeout_err", "to_retransmits", "tx_rdma_ack_timeout"), 10 * BURST),
    "rx_rdma_mtu_discard_pkts": BURST,
}
# The libibverbs provider of each PCI driver.
PROVIDERS = {"mlx5_core": "mlx5", "bnxt_en": "bnxt_re", "ionic": "ionic"}
LINE_RATE_SHARE = 0.8  # of a port's rate, which a healthy RDMA write reaches


class Firmware(NamedTuple):
    """Releases of an adapter's firmware that are bad for GPU-initiated RDMA (IBGDA), as MoRI uses."""

    pci_id: str
    series: str  # the start of the version in sysfs
    fixed_in: str | None  # within the series; None where all of it is bad
    lacks_it: bool  # it lacks GPU-initiated RDMA; if False, it is only older than its source advises
    advised: str
    source: str


_MORI = "ROCm/mori: tools/env_check.sh"
_POLLARA, _THOR2 = "1dd8:1002", "14e4:1760"
_FOR_POLLARA, _FOR_THOR2 = "1.117.5-a-45", "235.2.86 or 237.1.137"
BAD_FIRMWARE = (  # the first that matches counts
    Firmware(_POLLARA, "1.117.1", None, True, _FOR_POLLARA, _MORI),
    Firmware(_POLLARA, "1", "1.117.5-a-45", False, _FOR_POLLARA, _MORI),
    Firmware(_THOR2, "231", None, True, _FOR_THOR2, _MORI),
    Firmware(_THOR2, "235", "235.2.86", False, _FOR_THOR2, _MORI),
    Firmware(_THOR2, "237", "237.1.137", False, _FOR_THOR2, _MORI),
)

# Bit error rates before and after forward error correction, from the link checks of Oracle's oci-dr-hpc-v2.
RAW_BER, EFFECTIVE_BER = 1e-5, 1e-12
RAW_BER_WITH_BAD_SIGNAL = 1e-7  # where the adapter itself complains; oracle-quickstart/oci-hpc: check_gpu_setup.py
DARK_DBM = -30  # a link that is up does not use a lane with less light, such as half of a module of 8
