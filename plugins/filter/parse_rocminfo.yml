---
DOCUMENTATION:
  name: parse_rocminfo
  short_description: Read the GPUs from rocminfo's output
  version_added: 0.1.0
  description:
    - Gives an empty list where rocminfo found only processors. Text of another kind is an error.
    - rocminfo prints no PCI domain. It is taken as 0, and C(bdf) is null where the text shows that to be wrong.
  author: The gpuops.rocm maintainers (!UNKNOWN)
  extends_documentation_fragment: gpuops.rocm.options.text

EXAMPLES: |
  - name: Run rocminfo
    ansible.builtin.command: rocminfo
    register: result
    changed_when: false

  - name: Require one target
    ansible.builtin.assert:
      that: result.stdout | gpuops.rocm.parse_rocminfo | map(attribute='gfx') | unique == ['gfx950']

RETURN:
  _value:
    description: One entry for each physical GPU, with the keys that P(gpuops.rocm.parse_amd_smi#filter) gives.
    type: list
    elements: dict
