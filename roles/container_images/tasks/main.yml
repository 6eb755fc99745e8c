---
- name: Check the variables
  gpuops.rocm.preflight:
    roles: [container_images]
  register: __container_images_preflight

- name: Apply the settings
  ansible.builtin.import_tasks: apply.yml
  vars:
    __container_images: "{{ __container_images_preflight.settings }}"
