---
DOCUMENTATION:
  name: parse_kernel_log
  short_description: Find GPU, PCIe, memory and network faults in a kernel log
  version_added: 0.1.0
  description:
    - Reads dmesg, /dev/kmsg, syslog and the journal. Harmless lines give no event.
    - Hardware faults fail. A program's fault, and a hang that follows it on the same GPU, only warn.
    - Text that is not a kernel log is an error.
  author: The gpuops.rocm maintainers (!UNKNOWN)
  extends_documentation_fragment: gpuops.rocm.options.text
  options:
    now:
      description: When the log was read, in seconds since 1970. It settles the year that syslog leaves out.
      type: float
    utc_offset_s:
      description: The node's time zone, in seconds east of UTC, for times that name none.
      type: int
      default: 0

EXAMPLES: |
  - name: Run dmesg
    ansible.builtin.command: dmesg
    become: true
    register: result
    changed_when: false

  - name: Require that there is no hardware fault
    ansible.builtin.assert:
      that: result.stdout | gpuops.rocm.parse_kernel_log | selectattr('severity', 'eq', 'fail') | list == []

RETURN:
  _value:
    description: One event for each kind of trouble and device. Failures come first, and causes before their effects.
    type: list
    elements: dict
    contains:
      kind: {description: Such as V(ring_timeout)., type: str}
      severity: {description: 'V(fail), V(warn), or V(unknown) for an error of the driver that is not known.', type: str}
      bdf: {description: The device's PCI address. Null where the log names none., type: str}
      count: {description: How many lines report it., type: int}
      line: {description: The first of them., type: str}
      summary: {description: What happened., type: str}
      fix: {description: What to do., type: str}
      blame: {description: 'V(node), V(link), V(setup) or V(job).', type: str, version_added: 0.2.0}
      action: {description: 'V(none), V(role), V(reboot), V(replace) or V(by_hand).', type: str, version_added: 0.2.0}
      uptime_s: {description: The last line's seconds since boot. Null where it has none., type: float}
      timestamp: {description: The last line's seconds since 1970. Null where it has none., type: float}
