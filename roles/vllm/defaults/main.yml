---
# Generated from meta/settings.yml by `make docs`.

# The model of one server, named `default`. A name on the hub, or a folder on the node.
# vllm_model:

# In place of `vllm_model`, a list of servers. Each has `name` and `model`, and may have `revision`, `served_name`,
# `image`, `host`, `port`, `devices`, `share`, `tensor_parallel_size`, `max_model_len`, `gpu_memory_utilization`,
# `args`, `env`, `volumes` and `state`. A missing key takes its value from the variable `vllm_KEY`, if there is one.
vllm_servers: []

# An image with `vllm` and `python3` on its path.
vllm_image: docker.io/vllm/vllm-openai-rocm:v0.34.0

# The address to listen on. Any but loopback needs an API key.
vllm_host: 127.0.0.1

# The port to listen on.
vllm_port: 8000

# The GPUs, such as `0-3` or `all`. Default is the fewest free ones that hold the model.
# vllm_devices:

# Over how many GPUs each layer is split. Default is chosen from the model's size and heads.
# vllm_tensor_parallel_size:

# The most tokens in a request and its answer, or `auto` for the most that fits. Default is the model's limit.
# vllm_max_model_len:

# More arguments of `vllm serve`, as a list or as one line.
# vllm_args:

# Environment variables of the server. Not for secrets.
# vllm_env:

# The key that clients must send. Default is `VLLM_API_KEY` on the controller, else none.
# vllm_api_key:

# The token for gated and private models. Default is `HF_TOKEN` on the controller.
# vllm_hf_token:

# The Hugging Face hub, or a mirror.
vllm_hub_url: https://huggingface.co

# The model cache. Default is `/data/hf`, or `hf` on the largest local drive.
# vllm_cache_dir:

# Seconds for a server to answer, after its download.
vllm_start_timeout: 1800
