---
- name: Bring up each node
  # With no hosts Ansible would do nothing and exit 0, so localhost steps in to refuse.
  hosts: >-
    {{ 'localhost' if not groups.get('gpu_nodes', groups.all) else 'gpu_nodes' if 'gpu_nodes' in groups else 'all' }}
  gather_facts: false
  vars:
    __rocm_roles: [gpu_access, container_engine, rdma, container_images, rccl_tests]
  tasks:
    - name: Check all variables before anything changes
      gpuops.rocm.preflight:
        roles: "{{ __rocm_roles + __rocm_also_check | default([]) }}"
        need_inventory: true
      any_errors_fatal: true
      tags: always

    - name: Reach the node
      ansible.builtin.ping:
      ignore_unreachable: "{{ __rocm_report_follows | default(false) }}"
      ignore_errors: "{{ __rocm_report_follows | default(false) }}"
      register: __rocm_reached
      tags: always

    - name: Apply the roles
      when: __rocm_reached.ping is defined
      block:
        - name: Give users the GPUs
          ansible.builtin.import_role:
            name: gpuops.rocm.gpu_access
          tags: gpu_access

        - name: Provide a container engine
          ansible.builtin.import_role:
            name: gpuops.rocm.container_engine
          tags: container_engine

        - name: Prepare RDMA and its limits
          ansible.builtin.import_role:
            name: gpuops.rocm.rdma
          tags: rdma

        - name: Pin and pull the images
          ansible.builtin.import_role:
            name: gpuops.rocm.container_images
          tags: container_images

        - name: Provide rccl-tests
          ansible.builtin.import_role:
            name: gpuops.rocm.rccl_tests
            tasks_from: install.yml
          tags: rccl_tests
      rescue:
        - name: Keep the error for the report
          ansible.builtin.set_fact:
            __rocm_setup_error:
              task: "{{ ansible_failed_task.name }}"
              result:
                msg: "{{ ansible_failed_result.msg | default('no message') }}"
          failed_when: not __rocm_report_follows | default(false)
          tags: always
