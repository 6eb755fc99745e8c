---
- name: Check the variables
  gpuops.rocm.preflight:
    roles: [container_images]
  register: __container_images_preflight

- name: Pin and pull
  ansible.builtin.import_tasks: images.yml
  vars:
    __container_images: "{{ __container_images_preflight.settings }}"
  when: __container_images.rocm_images | length > 0
