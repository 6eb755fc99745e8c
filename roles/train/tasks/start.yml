---
- name: Start the job
  vars:
    __train_leader: "{{ __train_plan.record.supervised[0] }}"
  when: __train_look.record is defined
  ignore_unreachable: true
  ignore_errors: true # noqa: ignore-errors
  block:
    # Under Slurm one node starts all tasks, so the others must have the job's files before.
    - name: Write the job's files on the other nodes
      gpuops.rocm.train_job:
        record: "{{ __train_plan.record }}"
      when:
        - inventory_hostname not in __train_plan.launches
        # A host that is no GPU node, and has no part in this job nor had one, is not written to.
        - >-
          inventory_hostname not in __train_plan.strangers or inventory_hostname in __train_plan.record.nodes
          or __train_look.record is mapping

    - name: Start the job on the first node
      gpuops.rocm.train_job:
        record: "{{ __train_plan.record }}"
        launch: "{{ __train_plan.launches[inventory_hostname] }}"
      when: inventory_hostname == __train_leader
      register: __train_first

    - name: Start the job on the other nodes
      gpuops.rocm.train_job:
        record: "{{ __train_plan.record }}"
        launch: "{{ __train_plan.launches[inventory_hostname] }}"
        port: "{{ hostvars[__train_leader]['__train_first'].status.port }}"
      when:
        - inventory_hostname in __train_plan.launches and inventory_hostname != __train_leader
        - hostvars[__train_leader]['__train_first'].status.state | default('') == 'running'

- name: See whether all nodes have started
  gpuops.rocm.flow:
    do: train.confirm
  run_once: true # noqa: run-once[task]
  any_errors_fatal: true
  register: __train_next

- name: Give the unused nodes back to Slurm
  ansible.builtin.import_tasks: release.yml
  vars:
    __train_has_started: true
