---
DOCUMENTATION:
  name: parse_rvs
  short_description: Read a log of the ROCm Validation Suite
  version_added: 0.2.0
  description:
    - Reads what C(rvs) prints, with the table at its end. C(rvs) exits with 0 when an action fails.
    - Text of another kind is an error. A log that is cut off is not, but it has not passed.
  author: The gpuops.rocm maintainers (!UNKNOWN)
  extends_documentation_fragment: gpuops.rocm.options.text

EXAMPLES: |
  - name: Require that every action passed on every GPU
    ansible.builtin.assert:
      that: (lookup('ansible.builtin.file', 'rvs.log') | gpuops.rocm.parse_rvs).passed

RETURN:
  _value:
    description: The log.
    type: dict
    contains:
      passed:
        description: The log is complete, and every action passed.
        type: bool
      complete:
        description: The table at the end is whole, and has every action. Before ROCm 7.1, RVS prints none.
        type: bool
      abridged:
        description: A line of three dots marks a gap, or there is only the table. What is missing then fails nothing.
        type: bool
      actions:
        description:
          - Each has C(name), C(module), C(errors), RVS's own verdict C(reported), and C(passed), which is null
            where the text does not say.
          - Each of its C(gpus) has KFD's C(id), C(bdf), C(passed), C(value), C(target) and C(unit). A C(target) of 0
            proves nothing. C(missing) has the ids of the GPUs with no result.
          - Each of its C(links) has C(source), C(target) and C(gb_s).
          - Each of its C(memory_tests) has C(test), C(passes) and C(passed). C(memory_gb_s) has their bandwidths.
        type: list
        elements: dict
      gpus:
        description: The GPUs that RVS lists, each with C(id) and C(bdf).
        type: list
        elements: dict
      errors:
        description: The errors before the first action.
        type: list
        elements: str
      version:
        description: The version of RVS, or null.
        type: str
