"""validate_commands: the site's own checks."""

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base.errors import InputError
from ansible_collections.gpuops.rocm.plugins.module_utils._base.findings import verdict
from ansible_collections.gpuops.rocm.plugins.module_utils._node import site_checks

from tests.support import fleet

ENTRY = {"id": "site.x", "command": "true"}


@pytest.mark.parametrize(
    ("command", "options", "result", "blame", "words"),
    [
        ("echo fine", {}, "pass", None, "succeeded. It said: fine"),
        ("printf 'a\\033[2J\\nb' >&2; exit 3", {}, "fail", "node", "exited with 3. It said: a [2J b"),
        ("echo token=hunter2; false", {}, "fail", "node", 'token="[removed]"'),
        ("sleep 60", {}, "fail", "node", "did not end in 1 s"),
        ("sleep 60", {"most_s": 0.1}, "unknown", "setup", "the longest that this run can wait"),
        ("no-such-program", {}, "unknown", "setup", "could not start"),
        ("true", {"live": False}, "unknown", "setup", "No command runs under rocm_root"),
    ],
)
def test_a_command_is_judged_by_its_exit_status_or_timeout(command, options, result, blame, words):
    entries = site_checks.parse([{**ENTRY, "command": command, "timeout": "1"}], "validate_commands")
    (finding,) = site_checks.run(entries, **{"live": True, **options})
    assert (finding["check"], verdict([finding]), finding["blame"]) == ("site.x", result, blame)
    assert words in finding["summary"]


@pytest.mark.parametrize(
    ("entries", "words"),
    [
        ([{**ENTRY, "id": "gpu.ras"}], "has the id 'gpu.ras'"),
        ([ENTRY, ENTRY], "site.x twice"),
        ([{**ENTRY, "command": True}], "Put it in quotes"),
        ([{**ENTRY, "timout": 3}], "Did you mean 'timeout'"),
        ([{**ENTRY, "timeout": 0}], "Give seconds, up to 3600"),
        ([{**ENTRY, "timeout": "soon"}], "The timeout of site.x"),
        ([ENTRY] * 65, "may have 64"),
    ],
)
def test_a_bad_entry_is_refused(entries, words):
    with pytest.raises(InputError, match=words):
        fleet.settings(validate_commands=entries)
