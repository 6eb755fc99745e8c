---
- name: Serve models with vLLM
  # With no hosts Ansible would do nothing and exit 0, so localhost steps in to refuse.
  hosts: >-
    {{ 'localhost' if not groups.get('gpu_nodes', groups.all) else 'gpu_nodes' if 'gpu_nodes' in groups else 'all' }}
  gather_facts: false
  tasks:
    - name: Check all variables before anything changes
      gpuops.rocm.preflight:
        roles: [container_images, vllm]
        need_inventory: true
      any_errors_fatal: true
      register: __serve_preflight

    - name: Refuse a run with nothing to serve
      ansible.builtin.fail:
        msg: No host has a model to serve. Add -e vllm_model=Qwen/Qwen2.5-72B-Instruct, say, or set vllm_servers.
      run_once: true # noqa: run-once[task]
      when: >-
        ansible_play_hosts | map('extract', hostvars, ['__serve_preflight', 'settings', 'vllm_servers'])
        | select | list | length == 0

    - name: Serve
      ansible.builtin.import_role:
        name: gpuops.rocm.vllm
        rolespec_validate: false
