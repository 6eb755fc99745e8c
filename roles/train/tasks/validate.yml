---
- name: Validate
  ansible.builtin.include_role:
    name: gpuops.rocm.validate
  vars:
    __validate_goes_on: true
    validate_python: "{{ __train_gate[inventory_hostname].python }}"
    validate_image: "{{ __train_gate[inventory_hostname].image }}"
  when: inventory_hostname in __train_gate
