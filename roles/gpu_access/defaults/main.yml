---
gpu_access_groups: [render, video]
