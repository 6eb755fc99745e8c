---
fabric_env: {}
fabric_shared_paths: []
fabric_checks: true
fabric_all_pairs: false
fabric_min_gb_s: 0
fabric_rendezvous_port: 29500
fabric_rccl_tests: auto
fabric_timeout: 1800
fabric_trial_timeout: 120
fabric_patience: 60
