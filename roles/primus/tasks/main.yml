---
- name: Check the variables
  gpuops.rocm.preflight:
    roles: [container_engine, container_images, fabric, primus]
  register: __primus_preflight

- name: Set Primus up
  vars:
    __primus: "{{ __primus_preflight.settings }}"
    __primus_gpus: "{{ __primus_node.facts.gpus | selectattr('partitions') | list }}"
    __primus_model: "{{ __primus_gpus | map(attribute='model') | select | first | default('') }}"
    __primus_env_dir: "{{ '' if __primus['__primus_image'] else __primus.primus_env_dir }}"
  block:
    - name: Read the node
      gpuops.rocm.node_check:
        expect: "{{ __primus['__primus_expect'] }}"
        engine: "{{ __primus.rocm_container_engine or omit }}"
        checks: "{{ __primus['__primus_node_checks'] }}"
      register: __primus_node

    - name: Pin and pull the image
      ansible.builtin.include_role:
        name: gpuops.rocm.container_images
        tasks_from: images.yml
      vars:
        __container_images: "{{ __primus | combine({'rocm_images': [__primus['__primus_image']]}) }}"
      when: __primus.primus_install == 'container'

    - name: Check Primus out, and provide its container or build it
      gpuops.rocm.primus_host: &host
        path: "{{ __primus.primus_dir }}"
        repository: "{{ __primus.primus_repository }}"
        ref: "{{ __primus.primus_ref }}"
        packages: "{{ __primus_packages | default(__primus.primus_packages) }}"
        images: "{{ __primus['__primus_images'] }}"
        env_dir: "{{ __primus_env_dir }}"
        engine: "{{ __primus.rocm_container_engine }}"
        gpu_model: "{{ __primus_model }}"
        container: "{{ __primus.primus_container_name if __primus.primus_container else '' }}"
        mounts: "{{ __primus.fabric_shared_paths + __primus.primus_mounts }}"
        allow_recreate: "{{ __primus.primus_allow_recreate }}"
        timeout: "{{ __primus.primus_build_timeout }}"
        warning: "{{ __primus['__primus_warning'] }}"
      register: __primus_host

    # In check mode, the task before has named them.
    - name: Install the packages that Primus needs
      when: __primus_host.packages | length > 0 and not ansible_check_mode
      block:
        - name: Install the packages
          gpuops.rocm.packages:
            names: "{{ __primus_host.packages }}"
          become: true

        - name: Finish setting Primus up
          gpuops.rocm.primus_host: *host
          vars:
            __primus_packages: []

    - name: Go through the post-install checklist
      when: __primus.primus_checks and not ansible_check_mode
      block:
        - name: Run the GEMM benchmark and the preflight
          gpuops.rocm.primus_check:
            path: "{{ __primus.primus_dir }}"
            images: "{{ __primus['__primus_images'] }}"
            env_dir: "{{ __primus_env_dir or omit }}"
            engine: "{{ __primus.rocm_container_engine or omit }}"
            gpu_model: "{{ __primus_model or omit }}"
            gpus: "{{ __primus_gpus | map(attribute='partitions') | map('length') | sum }}"
            backend: "{{ __primus.primus_backend }}"
            timeout: "{{ __primus.primus_check_timeout }}"
          register: __primus_trial

        - name: Print the checklist
          gpuops.rocm.flow:
            do: primus.checklist
            findings: "{{ __primus_node.findings + __primus_trial.findings }}"
          register: primus_result

        - name: Fail a node that did not pass
          ansible.builtin.fail:
            msg: Primus does not work on this node. See the checklist above.
          vars: {__rocm_in_summary: true}
          when: primus_result.verdict not in ['pass', 'warn']
