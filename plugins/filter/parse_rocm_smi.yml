---
DOCUMENTATION:
  name: parse_rocm_smi
  short_description: Read the GPUs from rocm-smi's output
  version_added: 0.1.0
  description:
    - Reads the concise table, the C(--show) options and their JSON.
    - Partitions are merged where the text gives addresses or partition ids. Text of another kind is an error.
  author: The gpuops.rocm maintainers (!UNKNOWN)
  extends_documentation_fragment: gpuops.rocm.options.text

EXAMPLES: |
  - name: Run rocm-smi
    ansible.builtin.command: rocm-smi -a --json
    register: result
    changed_when: false

  - name: Require one model
    ansible.builtin.assert:
      that: result.stdout | gpuops.rocm.parse_rocm_smi | map(attribute='model') | unique == ['MI300X']

RETURN:
  _value:
    description: One entry for each physical GPU, with the keys that P(gpuops.rocm.parse_amd_smi#filter) gives.
    type: list
    elements: dict
