---
- name: Converge
  hosts: gpu_nodes
  gather_facts: false
  vars:
    rocm_sdk_version: "7.2.0"
    rocm_sdk_extra_versions: ["7.1.1"]
    rocm_sdk_mirror: file:///srv/amd
    rocm_sdk_key_fingerprint: "{{ fingerprint.content | b64decode }}"
  pre_tasks:
    - name: Read the mirror's fingerprint
      ansible.builtin.slurp:
        src: /srv/fingerprint
      register: fingerprint
  roles:
    - gpuops.rocm.rocm_sdk
