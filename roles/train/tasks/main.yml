---
- name: Check the variables
  gpuops.rocm.preflight:
    roles: [container_engine, container_images, fabric, validate, slurm_gpu, primus, train]
    begin: train
  register: __train_preflight
  any_errors_fatal: true

- name: Run the job
  vars:
    __train: "{{ __train_preflight.settings }}"
  module_defaults:
    gpuops.rocm.train_job:
      job: "{{ __train_preflight.settings.train_name }}"
      directory: "{{ __train_preflight.settings.train_dir }}"
      host: "{{ inventory_hostname }}"
  block:
    - name: See whether the job was started with no SSH
      gpuops.rocm.flow:
        do: train_login.recall
      run_once: true # noqa: run-once[task]
      any_errors_fatal: true

    - name: Look for the job
      ansible.builtin.import_tasks: look.yml

    - name: See whether Slurm is the only way to the nodes
      gpuops.rocm.flow:
        do: train_login.fall_back
      run_once: true # noqa: run-once[task]
      any_errors_fatal: true
      register: __train_way

    - name: Look for the job in the shared folder
      ansible.builtin.include_tasks: look.yml
      when: __train_way.look_again

    - name: Decide what to do
      gpuops.rocm.flow:
        do: train.decide
      run_once: true # noqa: run-once[task]
      any_errors_fatal: true
      register: __train_next

    - name: Validate, start, follow and sum up, as far as each is due
      ansible.builtin.include_tasks: "{{ __train_tasks }}.yml"
      loop: "{{ __train_next.phases }}"
      loop_control:
        loop_var: __train_tasks
  always:
    - name: Give the job's nodes back to Slurm, unless it still runs
      ansible.builtin.import_tasks: release.yml
