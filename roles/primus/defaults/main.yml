---
primus_release: v26.4
primus_repository: https://github.com/AMD-AGI/Primus.git
primus_dir: ~/Primus
primus_backend: pytorch
primus_install: container
primus_env_dir: ~/primus-env
primus_build_timeout: 28800
primus_container: true
primus_container_name: training_env
primus_mounts: []
primus_allow_recreate: false
primus_checks: true
primus_check_timeout: 900
