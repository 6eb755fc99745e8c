---
DOCUMENTATION:
  name: parse_rccl_tests
  short_description: Read the table of rccl-tests or nccl-tests
  version_added: 0.1.0
  description:
    - Reads one run of C(all_reduce_perf) or a sibling, in the current layout or an older one.
    - Log lines may stand between rows and inside them. Text of another kind, or with several runs, is an error.
  author: The gpuops.rocm maintainers (!UNKNOWN)
  extends_documentation_fragment: gpuops.rocm.options.text

EXAMPLES: |
  - name: Require a whole table with no wrong value
    vars:
      table: "{{ lookup('ansible.builtin.file', 'all_reduce.log') | gpuops.rocm.parse_rccl_tests }}"
    ansible.builtin.assert:
      that: table.complete and table.correct == true

RETURN:
  _value:
    description: The table.
    type: dict
    contains:
      rows:
        description:
          - Each has C(size_bytes), C(type), C(out_of_place) and C(in_place).
          - The last two have C(time_us), C(algbw) and C(busbw) in GB/s, and C(wrong), which is null if not counted.
            They are null where the run left that half out.
        type: list
        elements: dict
      complete:
        description: Whether the table runs to its last size and its closing lines.
        type: bool
      correct:
        description: Whether every value that was checked was right. Null when nothing was checked.
        type: bool
      avg_busbw:
        description: The program's average over all sizes, in GB/s. No floor applies to it.
        type: float
      out_of_bounds:
        description: The program's own count of failed checks.
        type: int
      collective:
        description: Such as V(all_reduce). Null where the text does not show it.
        type: str
      ranks:
        description: The GPUs that took part. Null where the text does not list them.
        type: int
      devices:
        description: The C(host), C(bus) and C(name) of each rank.
        type: list
        elements: dict
      memory_limit_bytes:
        description: The size to which the program cut the sweep for lack of GPU memory, or null.
        type: int
      errors:
        description: The first failures that the program reported.
        type: list
        elements: str
      warnings:
        description: The last warnings and errors that RCCL itself printed, each once.
        type: list
        elements: str
        version_added: 0.2.0
