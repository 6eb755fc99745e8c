---
# Generated from meta/settings.yml by `make docs`.

# The URL of the compute document in Azure's instance metadata service. By default the service is not queried.
# azure_gpu_metadata_url:
