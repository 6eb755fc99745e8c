"""/etc/gpuops/fabric.env, derived from simulated nodes."""

import subprocess

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base.errors import InputError
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.fabric import address, environment
from ansible_collections.gpuops.rocm.plugins.module_utils._system.changes import Changes

from tests.sim import write_node
from tests.support.nodes import check, named

FILE = "etc/gpuops/fabric.env"
SOCKETS = {"NCCL_SOCKET_IFNAME": "ens1", "GLOO_SOCKET_IFNAME": "ens1"}
EIGHT = {"NCCL_IB_HCA": "=" + ",".join(f"mlx5_{number}:1" for number in range(8))}


def converge(root, env=None, check_mode=False, paths=(), owner=None):
    changes = Changes(check_mode)
    return environment.converge(changes, str(root), env or {}, list(map(str, paths)), owner)["variables"], changes


def set_state(root, state, *numbers):
    for number in numbers:
        (root / f"sys/class/infiniband/mlx5_{number}/ports/1/state").write_text(state)


@pytest.mark.parametrize(
    ("profile", "faults", "expected"),
    [
        ("mi355x", [], {**SOCKETS, **EIGHT}),
        ("mi355x", ["spare_ports", "front_end_port_down"], {**SOCKETS, **EIGHT}),
        ("mi355x", ["port_down"], {**SOCKETS, **EIGHT}),
        ("mi355x", ["port_down", "spare_ports"], SOCKETS),
        ("mi355x", ["port_slow"], {**SOCKETS, **EIGHT}),
        ("mi355x_roce", [], {**SOCKETS, **EIGHT, "NCCL_IB_GID_INDEX": "3"}),
        ("mi355x_roce", ["gid_missing"], {**SOCKETS, **EIGHT}),
        ("radeon", [], SOCKETS),
    ],
)
def test_variables_are_derived_from_the_node_and_a_rerun_changes_nothing(tmp_path, profile, faults, expected):
    root = write_node(tmp_path, profile, faults)
    assert converge(root)[0] == expected
    assert converge(root)[1].actions == []


def test_the_quick_checks_accept_the_file_and_a_shell_can_source_it(tmp_path):
    root = write_node(tmp_path, "mi355x_roce")
    before, variables = named(check(root)), converge(root)[0]
    after = check(root)
    assert (named(after), after["facts"]["variables"]) == (before, variables)
    shown = subprocess.run(["sh", "-c", f'set -a; . "$0"/{FILE}; env', root], capture_output=True, text=True, env={})
    assert {f"{name}={value}" for name, value in variables.items()} <= set(shown.stdout.splitlines())


def test_no_variable_is_set_without_a_default_route_or_an_active_port(tmp_path):
    root = write_node(tmp_path, "mi355x_roce")
    (root / "proc/net/route").write_text("")
    set_state(root, "1: DOWN", *range(8))
    assert converge(root)[0] == {}


@pytest.mark.parametrize(("faults", "down"), [([], range(8)), (["spare_ports"], [2]), ([], [7])])
def test_a_rerun_while_ports_are_down_keeps_them_and_says_so(tmp_path, faults, down):
    root = write_node(tmp_path, "mi355x_roce", faults)
    first = converge(root)[0]
    set_state(root, "1: DOWN", *down)
    second, changes = converge(root)
    assert (second, changes.actions) == (first, [])
    assert f"mlx5_{down[0]}:1" in changes.warnings[0]


def test_a_port_that_has_lost_its_address_keeps_the_gid_index(tmp_path):
    root = write_node(tmp_path, "mi355x_roce")
    first = converge(root)[0]
    (root / "sys/class/infiniband/mlx5_4/ports/1/gids/3").write_text("0000:" * 7 + "0000")
    second, changes = converge(root)
    assert second == first
    assert "the address of mlx5_4:1" in changes.warnings[0]


def test_an_interface_name_that_is_a_prefix_of_another_is_matched_exactly(tmp_path):
    (write_node(tmp_path) / "sys/class/net/ens10").mkdir()
    assert converge(tmp_path)[0] == {**SOCKETS, **EIGHT, "NCCL_SOCKET_IFNAME": "=ens1"}


def test_a_port_that_has_disappeared_stays_in_the_file(tmp_path):
    root = write_node(tmp_path)
    converge(root)
    (root / "sys/class/infiniband/mlx5_7").rename(tmp_path / "aside")
    assert converge(root)[0] == {**SOCKETS, **EIGHT}


def test_a_value_inherited_from_the_file_does_not_hide_a_new_port(tmp_path, monkeypatch):
    root = write_node(tmp_path)
    (root / "sys/class/infiniband/mlx5_7").rename(tmp_path / "aside")
    monkeypatch.setenv("NCCL_IB_HCA", converge(root)[0]["NCCL_IB_HCA"])
    (tmp_path / "aside").rename(root / "sys/class/infiniband/mlx5_7")
    assert converge(root)[0] == {**SOCKETS, **EIGHT}


def test_overrides_win_affect_derived_values_and_can_be_removed(tmp_path):
    root = write_node(tmp_path, "mi355x_roce")
    env = {"NCCL_SOCKET_IFNAME": "=rdma3", "NCCL_IB_HCA": "mlx5_9", "NCCL_IB_GID_INDEX": None, "NCCL_CROSS_NIC": False}
    assert converge(root, env)[0] == {
        "NCCL_SOCKET_IFNAME": "=rdma3",
        "GLOO_SOCKET_IFNAME": "rdma3",
        "NCCL_IB_HCA": "mlx5_9",
        "NCCL_CROSS_NIC": "0",
    }
    assert converge(root)[0] == {**SOCKETS, **EIGHT, "NCCL_IB_GID_INDEX": "3"}


def test_what_the_administrator_has_set_is_carried_over(tmp_path):
    assert converge(write_node(tmp_path, faults="hca_excludes_last"))[0] == {**SOCKETS, "NCCL_IB_HCA": "^mlx5_7"}


@pytest.mark.parametrize("env", [{"A": "b c"}, {"A": "$(id)"}, {"A": "'b'"}, {"A": "b\nC=d"}, {"A B": "c"}, {"A": []}])
def test_values_that_parsers_would_read_differently_are_refused(tmp_path, env):
    with pytest.raises(InputError, match=r"^env "):
        converge(write_node(tmp_path), env)
    assert not (tmp_path / FILE).exists()


def test_someone_elses_file_is_left_alone(tmp_path):
    path = write_node(tmp_path) / FILE
    path.parent.mkdir()
    path.write_text("NCCL_DEBUG=INFO\n")
    assert "not written by this role" in converge(tmp_path)[1].warnings[0]
    with pytest.raises(InputError, match="move its lines to fabric_env"):
        converge(tmp_path, {"A": "b"})
    assert path.read_text() == "NCCL_DEBUG=INFO\n"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_an_editor_has_saved_is_still_ours(tmp_path, encoding):
    root = write_node(tmp_path)
    first = converge(root)[0]
    (root / FILE).write_bytes((root / FILE).read_text().replace("\n", "\r\n").encode(encoding))
    set_state(root, "1: DOWN", *range(8))
    assert converge(root)[0] == first
    assert (root / FILE).read_bytes().startswith(b"# Written")


def test_check_mode_and_bad_paths_change_nothing(tmp_path):
    root = write_node(tmp_path)
    assert len(converge(root, check_mode=True, paths=[root / "new"], owner="root")[1].actions) == 2
    for words, options in {
        "absolute path": {"paths": ["shared"]},
        "is not a folder": {"paths": [root / "etc/passwd"]},
        "no user": {"paths": [root / "new"], "owner": "nobody-at-all"},
    }.items():
        with pytest.raises(InputError, match=words):
            converge(root, **options)
    assert not (root / FILE).exists()
    assert not (root / "new").exists()


@pytest.mark.parametrize(
    ("setting", "stated", "expected"),
    [(None, None, "eth1"), ("eth0", None, "eth0"), ("^eth", None, "docker0"), ("none", None, "eth1"),
     (None, "192.0.2.1", "eth0"), (None, "192.0.2.99", None)],
)  # fmt: skip
def test_the_nodes_address_follows_the_stated_address_the_ifname_or_the_default_route(setting, stated, expected):
    addresses = {"lo": "127.0.0.1", "docker0": "172.17.0.1", "eth0": "192.0.2.1", "eth1": "192.0.2.2"}
    interfaces = [{"name": name, "up": True, "default_route": name == "eth1"} for name in addresses]
    assert address.choose(addresses, interfaces, setting, stated) == (expected, stated or addresses[expected])


def test_adapters_in_two_pci_domains_are_one_fabric(tmp_path):
    named = converge(write_node(tmp_path, "mi355x_bnxt", "two_pci_domains"))[0]["NCCL_IB_HCA"]
    assert (named.count("rocep"), named.count("roceP1p")) == (4, 4)
