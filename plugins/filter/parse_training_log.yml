---
DOCUMENTATION:
  name: parse_training_log
  short_description: Read the steps of a training log
  version_added: 0.1.0
  description:
    - Reads the logs of torchtitan, Megatron and MaxText, alone or under Primus, and lines such as C(step=3 loss=2.5).
    - A step that several ranks print counts once, with the median of each figure. Validation steps are left out.
    - Text with no step is an error.
  author: The gpuops.rocm maintainers (!UNKNOWN)
  extends_documentation_fragment: gpuops.rocm.options.text

EXAMPLES: |
  - name: Require that the loss fell
    vars:
      log: "{{ lookup('ansible.builtin.file', 'train.log') | gpuops.rocm.parse_training_log }}"
    ansible.builtin.assert:
      that:
        - log.nan_steps == []
        - log.steps[-1].loss < log.steps[0].loss

RETURN:
  _value:
    description: The run.
    type: dict
    contains:
      steps:
        description:
          - In order. Each has C(step), C(loss), and for one GPU C(tokens_per_second) and C(tflops).
          - A figure that the log does not give, or that is not finite, is null.
        type: list
        elements: dict
      nan_steps:
        description: The steps at which any rank's loss was NaN or infinite.
        type: list
        elements: int
