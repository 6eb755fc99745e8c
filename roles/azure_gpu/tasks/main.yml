---
- name: Check the variables
  gpuops.rocm.preflight:
    roles: [azure_gpu, amdgpu_driver]
  register: __azure_gpu_preflight

- name: Apply the settings
  ansible.builtin.import_tasks: apply.yml
  vars:
    __azure_gpu: "{{ __azure_gpu_preflight.settings }}"
