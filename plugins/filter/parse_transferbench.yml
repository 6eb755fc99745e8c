---
DOCUMENTATION:
  name: parse_transferbench
  short_description: Read the results of TransferBench
  version_added: 0.2.0
  description:
    - Reads the presets C(a2a) and C(p2p) and the tests of a config file, in plain or box-drawn tables.
    - Text of another kind is an error.
  author: The gpuops.rocm maintainers (!UNKNOWN)
  extends_documentation_fragment: gpuops.rocm.options.text

EXAMPLES: |
  - name: Require the average, and on every path
    vars:
      result: "{{ lookup('ansible.builtin.file', 'a2a.log') | gpuops.rocm.parse_transferbench }}"
    ansible.builtin.assert:
      that:
        - result.complete and result.average_gb_s >= 32.9
        - result.links | map(attribute='gb_s') | min >= 20

RETURN:
  _value:
    description: The results.
    type: dict
    contains:
      links:
        description: The first table's paths. Each has C(source) and C(target), such as C(GPU 0), and C(gb_s).
        type: list
        elements: dict
      average_gb_s:
        description: The average between GPUs that is printed under the first table, or null.
        type: float
      complete:
        description: Every table has all its rows and its last line, and C(p2p) has both its tables.
        type: bool
      tables:
        description:
          - Each has C(name), C(devices), C(links), C(average_gb_s), C(aggregate_gb_s), C(complete), and the pairs
            that were not tried, C(skipped).
          - The name is C(a2a), C(unidirectional), C(bidirectional), whose figures are for each way, or such as C(test 1).
        type: list
        elements: dict
      gpus:
        description: Each has C(name) and C(bdf), if the text has what a bare C(TransferBench) prints.
        type: list
        elements: dict
      errors:
        description: Its lines marked C([ERROR]).
        type: list
        elements: str
      version:
        description: The version of TransferBench, or null.
        type: str
