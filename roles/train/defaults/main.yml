---
train_action: start
train_precision: BF16
train_launcher: ssh
train_env: {}
train_secrets: {}
train_mounts: []
train_dir: ~/gpuops-jobs
train_wait: 900
train_patience: 300
train_log_lines: 40
train_kubernetes_resources: {}
