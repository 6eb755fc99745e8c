#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: show
short_description: (Internal) Print text on the controller as it is
version_added: 0.1.0
description:
  - Unlike M(ansible.builtin.debug), it keeps the layout of a table under every result format.
  - Under a stdout callback that writes a format such as JSON, the text goes to standard error.
author: The gpuops.rocm maintainers (!UNKNOWN)
extends_documentation_fragment:
  - gpuops.rocm.attributes.read_only
  - gpuops.rocm.attributes.internal
options:
  text:
    description: What to print.
    type: str
    required: true
  interim:
    description: The text is only news of progress, so the callback C(brief) shows only its first line, as progress.
    type: bool
    default: false
    version_added: 0.2.0
  playbook:
    description: End the text with the command for this playbook of the collection, with the options of this run.
    type: str
    version_added: 0.2.0
  variables:
    description: More variables for that command.
    type: dict
    default: {}
    version_added: 0.2.0
"""

EXAMPLES = r"""
- name: Print the summary again
  gpuops.rocm.show:
    text: "{{ validate_report.summary }}"
  run_once: true
"""

RETURN = r"""
summary:
  description: The text that was printed.
  type: str
  returned: success
  version_added: 0.2.0
"""
