---
short_description: Install rdma-core and raise the limits that RDMA needs
description:
  - Installs rdma-core, and sets the locked-memory and file limits of logins, services and containers.
manual: bring-up.md#rdma
example: {rdma_services: [ssh, slurmd]}
variables:
  rdma_state:
    description: C(absent) removes the role's files, and restores Docker's earlier limits. Packages stay.
    type: str
    choices: [present, absent]
    default: present
    version_added: 0.2.0
  rdma_packages:
    description: >-
      The packages to install. By default rdma-core, the verbs tools and perftest, or none if a vendor's OFED is
      installed.
    type: list
    elements: str
    pattern: '\w[\w.+@-]{0,199}'
    hint: Give the name of a package, one name an item.
  rdma_memlock:
    description: The limit on locked memory, as C(unlimited) or a size such as C(64GiB).
    type: raw
    documented_type: str
    default: unlimited
  rdma_nofile:
    description: The limit on open files.
    type: int
    default: 1048576
    range: [1024, 1073741824]
  rdma_services:
    description: The systemd services that start jobs, and so need the limits.
    type: list
    elements: str
    default: [ssh, sshd, slurmd]
    pattern: '\w[\w.+@-]{0,199}'
    hint: Give the name of a service, one name an item.
  rdma_host_provider:
    description: >-
      Whether the collection's containers get the host's libibverbs providers. By default the node's present choice is
      kept.
    type: bool
    version_added: 0.2.0
  rdma_perftest_build:
    description: >-
      Whether to build perftest with ROCm, which the check C(rdma.gpu_direct) needs. C(false) does not remove an earlier
      build.
    type: bool
    default: false
    version_added: 0.2.0
  rdma_perftest_repository:
    description: The git URL to build perftest from.
    type: str
    default: https://github.com/linux-rdma/perftest.git
    version_added: 0.2.0
  rdma_perftest_ref:
    description: The commit or tag of perftest to build, by default that of the release 26.04.17.
    type: str
    default: 720b61082454e189b1f21835ec175536a944afc3
    version_added: 0.2.0
  rdma_perftest_rocm_path:
    description: The folder of the ROCm to build perftest against.
    type: str
    default: /opt/rocm
    version_added: 0.2.0
  rdma_allow_restart:
    description: Whether Docker may be restarted, to apply the limits, while containers run.
    type: bool
    default: false
