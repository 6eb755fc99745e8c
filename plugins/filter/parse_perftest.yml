---
DOCUMENTATION:
  name: parse_perftest
  short_description: Read the bandwidth table of perftest
  version_added: 0.1.0
  description:
    - Reads C(ib_write_bw) and its siblings, in either unit. A row that client and server both print counts once.
    - Text of another kind, or a table with no row, is an error.
  author: The gpuops.rocm maintainers (!UNKNOWN)
  extends_documentation_fragment: gpuops.rocm.options.text

EXAMPLES: |
  - name: Require 390 Gb/s at the largest size
    vars:
      table: "{{ lookup('ansible.builtin.file', 'ib_write_bw.log') | gpuops.rocm.parse_perftest }}"
    ansible.builtin.assert:
      that: table.rows[-1].average_gbit_s >= 390

RETURN:
  _value:
    description: The table.
    type: dict
    contains:
      rows:
        description: Each has C(size_bytes), C(iterations), C(average_gbit_s), C(peak_gbit_s) and C(million_messages_s).
        type: list
        elements: dict
