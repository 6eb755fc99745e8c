---
- name: Ask the nodes for the job's state
  when: __train_look.record is defined
  ignore_unreachable: true
  ignore_errors: true # noqa: ignore-errors
  block:
    - name: Follow the job, which goes on after Ctrl-C
      gpuops.rocm.train_job:
        wait: "{{ __train_next.wait }}"
      when: inventory_hostname in __train_next.watch and __train_next.wait > 0 and not ansible_check_mode
      register: __train_followed

    - name: "{{ 'Stop the job' if __train_preflight.settings.train_action == 'stop' else 'Read the job' }}"
      gpuops.rocm.train_job:
        stop: "{{ __train_next.stop }}"
        # When one node is done, the others are about to be.
        wait: "{{ 60 if __train_watched | selectattr('over', 'defined') | list else 0 }}"
        figures: true
        log_bytes: "{{ 4 * 2**20 if __train.train_action == 'logs' else 0 }}"
      vars:
        __train_watched: "{{ __train_next.watch | map('extract', hostvars, '__train_followed') | list }}"

- name: See whether the job has failed
  gpuops.rocm.flow:
    do: train.review
  run_once: true # noqa: run-once[task]
  any_errors_fatal: true
  register: __train_review

- name: Find the fault, and restart the job if that is due
  ansible.builtin.include_tasks: recover.yml
  when: __train_review.validate | length > 0
