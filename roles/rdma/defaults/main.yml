---
rdma_memlock: unlimited
rdma_nofile: 1048576
rdma_services: [ssh, sshd, slurmd]
rdma_allow_restart: false
