---
vllm_servers: []
vllm_image: docker.io/vllm/vllm-openai-rocm:v0.32.0
vllm_host: 127.0.0.1
vllm_port: 8000
vllm_hub_url: https://huggingface.co
vllm_start_timeout: 1800
