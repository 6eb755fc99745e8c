---
- name: Check the variables
  gpuops.rocm.preflight:
    roles: [container_images, pytorch]
  register: __pytorch_preflight

- name: Provide the workspaces
  vars:
    __pytorch: "{{ __pytorch_preflight.settings }}"
    __container_images: "{{ __pytorch['__pytorch_pull'] }}"
  block:
    - name: Check that the GPUs are free, and prepare the node
      gpuops.rocm.pytorch_host:
        workspaces: "{{ __pytorch.pytorch_workspaces }}"
        engine: "{{ __pytorch.rocm_container_engine or omit }}"
      become: true

    - name: Pin and pull the images
      ansible.builtin.import_role:
        name: gpuops.rocm.container_images
        tasks_from: images.yml
      when: __container_images.rocm_images | length > 0

    - name: Make the workspaces
      gpuops.rocm.pytorch_workspace:
        workspaces: "{{ __pytorch.pytorch_workspaces }}"
        dir: "{{ __pytorch.pytorch_dir }}"
        images: "{{ __container_images_lock.images | default([]) }}"
        engine: "{{ __pytorch.rocm_container_engine or omit }}"
        allow_replace: "{{ __pytorch.pytorch_allow_replace }}"
      register: pytorch_result

    - name: Record who has the GPUs
      gpuops.rocm.pytorch_host:
        workspaces: "{{ __pytorch.pytorch_workspaces }}"
        record: true
      become: true

    # Through the workspace's own script, so that what is proven is what a job gets.
    - name: Run the kernels in each workspace
      gpuops.rocm.gpu_verify:
        python: "{{ item.python }}"
        devices: "{{ item.devices }}"
        level: "{{ 'quick' if item.busy else __pytorch.rocm_level }}"
        expect: "{{ __pytorch.rocm_expect }}"
      loop: "{{ pytorch_result.workspaces | selectattr('ready') | list }}"
      loop_control:
        label: "{{ item.name }}"
      register: __pytorch_kernels

    - name: Summary
      gpuops.rocm.show:
        text: "{{ lookup('ansible.builtin.template', 'summary.j2') }}"

    - name: Fail where the kernels did not pass
      ansible.builtin.fail:
        msg: A workspace's PyTorch is not proven. See the summary above.
      vars: {__rocm_in_summary: true}
      when: __pytorch_kernels.results | default([]) | map(attribute='verdict') | intersect(['fail', 'unknown']) | length > 0
