---
# The play has checked the variables of all these roles, and gives them in __rocm_settings. So each role starts at its
# apply.yml: a task costs the controller about a tenth of a ping for each host, even one that is skipped.
# Roles that can need a reboot come before the reboot, and roles that need a loaded driver after it.
- name: Apply the roles
  block:
    - name: Prepare a machine on Azure
      ansible.builtin.import_role:
        name: gpuops.rocm.azure_gpu
        tasks_from: apply.yml
      vars:
        __azure_gpu: "{{ __rocm_settings }}"
      tags: azure_gpu

    - name: Provide the driver
      ansible.builtin.import_role:
        name: gpuops.rocm.amdgpu_driver
        tasks_from: apply.yml
      vars:
        __amdgpu_driver: "{{ __rocm_settings }}"
      tags: amdgpu_driver

    - name: Record the driver's reasons to reboot
      gpuops.rocm.flow:
        do: reboot.note
        role: amdgpu_driver
        reasons: "{{ __amdgpu_driver_result.reboot_reasons | default([]) }}"
      tags: amdgpu_driver

    - name: Install ROCm
      ansible.builtin.import_role:
        name: gpuops.rocm.rocm_sdk
        tasks_from: apply.yml
      vars:
        __rocm_sdk: "{{ __rocm_settings }}"
      tags: rocm_sdk

    - name: Tune the host
      ansible.builtin.import_role:
        name: gpuops.rocm.host_tuning
        tasks_from: apply.yml
      vars:
        __host_tuning: "{{ __rocm_settings }}"
      tags: host_tuning

    - name: Record the tuning's reasons to reboot
      gpuops.rocm.flow:
        do: reboot.note
        role: host_tuning
        reasons: "{{ __host_tuning_result.reboot_reasons | default([]) }}"
      tags: host_tuning

    - name: Reboot, if that is due and allowed
      ansible.builtin.import_role:
        name: gpuops.rocm.reboot
        tasks_from: apply.yml
      vars:
        __reboot: "{{ __rocm_settings }}"
      tags: [always, reboot]

    # Before gpu_access: a new memory mode makes the device files anew.
    - name: Partition the GPUs
      ansible.builtin.import_role:
        name: gpuops.rocm.gpu_partition
        tasks_from: apply.yml
      vars:
        __gpu_partition: "{{ __rocm_settings }}"
      tags: gpu_partition

    - name: Give users the GPUs
      ansible.builtin.import_role:
        name: gpuops.rocm.gpu_access
        tasks_from: apply.yml
      vars:
        __gpu_access: "{{ __rocm_settings }}"
      tags: gpu_access

    - name: Keep compute off the desktop's GPU
      ansible.builtin.import_role:
        name: gpuops.rocm.gpu_isolation
        tasks_from: apply.yml
      vars:
        __gpu_isolation: "{{ __rocm_settings }}"
      tags: gpu_isolation

    - name: Provide a container engine
      ansible.builtin.import_role:
        name: gpuops.rocm.container_engine
        tasks_from: apply.yml
      vars:
        __container_engine: "{{ __rocm_settings }}"
      tags: container_engine

    - name: Prepare RDMA and its limits
      ansible.builtin.import_role:
        name: gpuops.rocm.rdma
        tasks_from: apply.yml
      vars:
        __rdma: "{{ __rocm_settings }}"
      tags: rdma

    - name: Pin and pull the images
      ansible.builtin.import_role:
        name: gpuops.rocm.container_images
        tasks_from: apply.yml
      vars:
        __container_images: "{{ __rocm_settings }}"
      tags: container_images

    - name: Provide rccl-tests
      ansible.builtin.import_role:
        name: gpuops.rocm.rccl_tests
        tasks_from: apply.yml
      vars:
        __rccl_tests: "{{ __rocm_settings }}"
      tags: rccl_tests
  rescue:
    - name: Keep the error for the report
      gpuops.rocm.flow:
        do: hosts.note_failure
        name: "{{ ansible_failed_task.name }}"
        msg: "{{ ansible_failed_result.msg | default('no message') }}"
      register: __rocm_reached
      failed_when: not __rocm_report_follows | default(false)
      tags: always
