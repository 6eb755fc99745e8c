---
# Takes the settings in __support_bundle, and the folder in __support_bundle_dir.
- name: Collect and fetch
  vars:
    __support_bundle_mask: "{{ support_bundle_mask | default(false) }}"
    __support_bundle_number: "{{ ansible_play_hosts_all.index(inventory_hostname) + 1 }}"
  block:
    - name: Write the bundle
      gpuops.rocm.support_bundle:
        name: "{{ 'masked-' ~ __support_bundle_number if __support_bundle_mask | bool else inventory_hostname }}"
        mask: "{{ __support_bundle_mask }}"
        host_names: "{{ [inventory_hostname, ansible_host | default('')] }}"
        root: "{{ __support_bundle.rocm_root }}"
        expect: "{{ __support_bundle['__node'].expect }}"
        users: "{{ __support_bundle['__node'].users }}"
        images: "{{ __support_bundle['__node'].images }}"
        engine: "{{ __support_bundle.rocm_container_engine or omit }}"
        timeout: "{{ __support_bundle.validate_read_timeout }}"
        history_dir: "{{ __support_bundle.validate_history_dir }}"
      register: __support_bundle_written

    - name: Fetch the bundle
      ansible.builtin.fetch:
        src: "{{ __support_bundle_written.path }}"
        dest: "{{ __support_bundle_dir | expanduser | realpath }}/"
        flat: true
      when: not ansible_check_mode
      register: __support_bundle_fetched
  always:
    - name: Remove the bundle from the node
      ansible.builtin.file:
        path: "{{ __support_bundle_written.path | dirname }}"
        state: absent
      when: __support_bundle_written.path is defined and not ansible_check_mode
