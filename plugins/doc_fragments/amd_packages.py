"""The options of modules that install from AMD's repositories."""

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  mirror:
    description: A URL that stands for AMD's site, with the same paths below it.
    type: str
  key_fingerprint:
    description: The fingerprint of the key, where a mirror signs with its own. By default, that of AMD's key.
    type: str
  proxy:
    description: An HTTP proxy for this module's downloads. It is not written to the node.
    type: str
  allow_unsupported:
    description: Whether to go on with a combination that the compatibility table knows to be bad.
    type: bool
    default: false
"""
