---
- name: Look for the job
  gpuops.rocm.train_job:
    needs: "{{ __train['__train_needs'] }}"
  when: __train.train_name is string or __train.train_action == 'list'
  ignore_unreachable: true
  ignore_errors: true # noqa: ignore-errors
  register: __train_look
