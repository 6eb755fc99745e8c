---
- name: See which nodes Slurm may have back
  gpuops.rocm.flow:
    do: train.find_released
    has_started: "{{ __train_has_started | default(false) }}"
  run_once: true # noqa: run-once[task]
  register: __train_released

- name: Give those nodes back to Slurm
  when: inventory_hostname in __train_released.hosts | default({})
  block:
    - name: Take over the hold of the run that started the job
      gpuops.rocm.flow:
        do: train.release
        name: "{{ __train_released.hosts[inventory_hostname] }}"

    - name: Give the node back to Slurm
      ansible.builtin.include_role:
        name: gpuops.rocm.slurm_gpu
        tasks_from: give_back.yml
      vars:
        __slurm_gpu_for: train
