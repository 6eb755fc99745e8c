"""Let all runs of Ansible in one test run share its cache of packed modules.

Each run would parse and zip every module again, which is half of the controller's work. Ansible locks the cache.
"""

import os

from ansible import constants
from ansible.plugins.callback import CallbackBase

# At import, since the `ansible` command starts no callback but the one that prints.
if not os.path.lexists(link := os.path.join(constants.DEFAULT_LOCAL_TMP, "ansiballz_cache")):
    os.symlink(os.environ["TEST_PACKED_MODULES"], link)


class CallbackModule(CallbackBase):
    CALLBACK_NEEDS_ENABLED = True
