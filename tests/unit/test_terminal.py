import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base.words import one_line, printable


@pytest.mark.parametrize("steering", ["\x1b", "\r", "\x08", "\x9b", "\u2028", "\u202e", "\u2066", "\udc80"])
def test_a_control_character_becomes_a_space(steering):
    assert printable(f"a{steering}b") == one_line(f"a{steering}b") == "a b"


def test_one_line_replaces_tabs_and_newlines_and_printable_keeps_them():
    assert (printable("é\t節\n✓"), one_line("é\t節\n✓")) == ("é\t節\n✓", "é 節 ✓")
