---
- name: Find or build rccl-tests
  ansible.builtin.import_tasks: install.yml

- name: Run rccl-tests
  ansible.builtin.import_tasks: run.yml

# In check mode the program may be missing only because it was not built.
- name: Report on rccl-tests
  ansible.builtin.debug:
    msg: >-
      {% for finding in __rccl_tests_result.findings -%}
      {{ finding.status }} {{ finding.check }}: {{ finding.summary }}{{ ' Fix: ' ~ finding.fix if finding.fix else '' }}
      {% endfor %}
  when: __rccl_tests_result is not skipped
  failed_when: __rccl_tests_result.verdict in (['fail'] if ansible_check_mode else ['fail', 'unknown'])
