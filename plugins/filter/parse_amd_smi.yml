---
DOCUMENTATION:
  name: parse_amd_smi
  short_description: Read the GPUs from amd-smi's output
  version_added: 0.1.0
  description:
    - Reads the opening table of C(amd-smi), and C(list), C(static) and C(metric) as text or as JSON of any release.
    - Partitions are merged into their GPU. Text of another kind, or JSON that is cut off, is an error.
  author: The gpuops.rocm maintainers (!UNKNOWN)
  extends_documentation_fragment: gpuops.rocm.options.text

EXAMPLES: |
  - name: Run amd-smi
    ansible.builtin.command: amd-smi static --json
    register: result
    changed_when: false

  - name: Require eight GPUs
    ansible.builtin.assert:
      that: result.stdout | gpuops.rocm.parse_amd_smi | length == 8

RETURN:
  _value:
    description: One entry for each physical GPU, in bus order. What it does not show is null.
    type: list
    elements: dict
    contains:
      bdf: {description: The PCI address., type: str}
      device_id: {description: The PCI device id., type: str}
      model: {description: The model's name in the catalog., type: str}
      name: {description: The tool's own name for the GPU., type: str}
      gfx: {description: The gfx target., type: str}
      compute_units: {description: The sum over its partitions., type: int}
      vram_bytes: {description: Its own memory., type: int}
      xgmi_hive: {description: Always null., type: str}
      partitions: {description: Each has C(render_minor) and C(compute_units)., type: list, elements: dict}
