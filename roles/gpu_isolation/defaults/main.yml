---
gpu_isolation_gpus: []
