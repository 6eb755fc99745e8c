---
- name: Check the variables
  gpuops.rocm.preflight:
    roles: [container_images, vllm]
  register: __vllm_preflight

- name: Serve
  vars:
    __vllm: "{{ __vllm_preflight.settings }}"
    __container_images: "{{ __vllm['__vllm_pull'] }}"
  when: __vllm.vllm_servers | length > 0
  become: true
  block:
    # Before the pull, which takes minutes.
    - name: Check that the models fit
      gpuops.rocm.vllm_server: &servers
        servers: "{{ __vllm.vllm_servers }}"
        images: "{{ __container_images_lock.images | default([]) }}"
        engine: "{{ __vllm.rocm_container_engine }}"
        api_key: "{{ vllm_api_key | default(lookup('env', 'VLLM_API_KEY'), true) | string }}"
        hf_token: "{{ vllm_hf_token | default(lookup('env', 'HF_TOKEN'), true) | string }}"
        hub_url: "{{ __vllm.vllm_hub_url }}"
        cache_dir: "{{ __vllm.vllm_cache_dir }}"
        timeout: "{{ __vllm.vllm_start_timeout }}"
      check_mode: true
      diff: false
      changed_when: false

    - name: Pin and pull the images
      ansible.builtin.import_role:
        name: gpuops.rocm.container_images
        tasks_from: images.yml
      when: __container_images.rocm_images | length > 0

    - name: Download the models, start the servers, and wait for an answer
      gpuops.rocm.vllm_server: *servers
      register: vllm_result

    - name: Summary
      gpuops.rocm.show:
        text: "{{ vllm_result.summary }}"
