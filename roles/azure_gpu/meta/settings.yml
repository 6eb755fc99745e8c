---
short_description: Bring up the driver on Azure's machines with AMD GPUs
description:
  - Detects the VM series, and installs the driver unless the image or Azure's extension provides it.
  - Outside Azure it does nothing.
manual: azure.md
example: {rocm_allow_reboot: true}
variables:
  azure_gpu_metadata_url:
    description: >-
      The URL of the compute document in Azure's instance metadata service. By default the service is not queried.
    type: str
