---
short_description: Serve models with vLLM, as systemd services
description:
  - Checks that each model fits, downloads it, starts its server, and waits for a completion.
manual: serving.md
example: {vllm_model: Qwen/Qwen2.5-7B-Instruct, vllm_devices: "0"}
variables:
  vllm_model:
    description: The model of one server, named C(default). A name on the hub, or a folder on the node.
    type: str
  vllm_servers:
    description:
      - In place of O(vllm_model), a list of servers. Each has C(name) and C(model), and may have C(revision),
        C(served_name), C(image), C(host), C(port), C(devices), C(share), C(tensor_parallel_size),
        C(max_model_len), C(gpu_memory_utilization), C(args), C(env), C(volumes) and C(state).
      - A missing key takes its value from the variable C(vllm_KEY), if there is one.
    type: raw
    documented_type: list
    default: []
  vllm_image:
    description: An image with C(vllm) and C(python3) on its path.
    type: str
    default: docker.io/vllm/vllm-openai-rocm:v0.34.0
  vllm_host:
    description: The address to listen on. Any but loopback needs an API key.
    type: str
    default: 127.0.0.1
  vllm_port:
    description: The port to listen on.
    type: int
    default: 8000
  vllm_devices:
    description: The GPUs, such as C(0-3) or C(all). Default is the fewest free ones that hold the model.
    type: raw
    documented_type: str
  vllm_tensor_parallel_size:
    description: Over how many GPUs each layer is split. Default is chosen from the model's size and heads.
    type: raw
    documented_type: int
  vllm_max_model_len:
    description: The most tokens in a request and its answer, or C(auto) for the most that fits. Default is the model's limit.
    type: raw
    documented_type: str
  vllm_args:
    description: More arguments of C(vllm serve), as a list or as one line.
    type: raw
    documented_type: list
  vllm_env:
    description: Environment variables of the server. Not for secrets.
    type: raw
    documented_type: dict
  vllm_api_key:
    description: The key that clients must send. Default is C(VLLM_API_KEY) on the controller, else none.
    type: raw
    documented_type: str
  vllm_hf_token:
    description: The token for gated and private models. Default is C(HF_TOKEN) on the controller.
    type: raw
    documented_type: str
  vllm_hub_url:
    description: The Hugging Face hub, or a mirror.
    type: str
    default: https://huggingface.co
  vllm_cache_dir:
    description: The model cache. Default is C(/data/hf), or C(hf) on the largest local drive.
    type: str
  vllm_start_timeout:
    description: Seconds for a server to answer, after its download.
    type: int
    default: 1800
