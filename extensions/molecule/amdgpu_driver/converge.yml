---
# Both hosts show a driver that works. tests/integration/test_amdgpu_driver.py installs and builds one.
- name: Converge
  hosts: gpu_nodes
  gather_facts: false
  vars:
    amdgpu_driver_late_load: "{{ inventory_hostname == 'used' }}"
    amdgpu_driver_parameters: "{{ {'noretry': true} if inventory_hostname == 'used' else {} }}"
  roles:
    - gpuops.rocm.amdgpu_driver
  post_tasks:
    - name: Check that the new parameter needs a reboot
      ansible.builtin.assert:
        that: reboot_report.due | list == ['used']
