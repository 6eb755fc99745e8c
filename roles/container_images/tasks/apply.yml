---
- name: Pin and pull
  ansible.builtin.import_tasks: images.yml
  when: __container_images.rocm_images | length > 0
