EXPECTED = {
    "fresh": {"NCCL_IB_HCA": "=" + ",".join(f"mlx5_{number}:1" for number in range(8))},
    "used": {
        "NCCL_IB_HCA": "mlx5_0,mlx5_1",
        "NCCL_DEBUG": "WARN",
        "NCCL_SOCKET_IFNAME": "ens1",
        "GLOO_SOCKET_IFNAME": "ens1",
    },
}


def test_a_shell_reads_the_variables(host):
    lines = host.check_output("set -a; . /etc/gpuops/fabric.env; env | grep -E '^(NCCL|GLOO)_'").splitlines()
    assert dict(line.split("=", 1) for line in lines) == EXPECTED[host.backend.hostname]


def test_a_new_folder_is_the_users_and_an_old_one_is_left_alone(host):
    folder = host.file("/data/shared")
    assert (folder.user, folder.mode) == {"fresh": ("ops", 0o2775), "used": ("root", 0o750)}[host.backend.hostname]
