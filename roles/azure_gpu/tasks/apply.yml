---
- name: Provide the driver that Azure requires
  vars:
    # amdgpu_driver recognises Azure by itself. Where the play runs that role anyway, there is nothing to do here.
    __azure_gpu_driver_follows: >-
      {{ 'gpuops.rocm.amdgpu_driver' in ansible_play_role_names and 'amdgpu_driver' not in ansible_skip_tags
         and ('all' in ansible_run_tags or 'amdgpu_driver' in ansible_run_tags) }}
  block:
    - name: Identify the Azure machine
      gpuops.rocm.azure_gpu:
        metadata_url: "{{ __azure_gpu.azure_gpu_metadata_url }}"
      become: true
      when: __azure_gpu.azure_gpu_metadata_url is truthy or not __azure_gpu_driver_follows
      register: __azure_gpu_machine

    - name: Provide the driver
      ansible.builtin.include_role:
        name: gpuops.rocm.amdgpu_driver
      when: __azure_gpu_machine.series | default('') is truthy and not __azure_gpu_driver_follows
