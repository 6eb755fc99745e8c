import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base.errors import InputError
from ansible_collections.gpuops.rocm.plugins.module_utils._parse import text
from hypothesis import given
from hypothesis import strategies as st

from tests.support.noise import LOG_LINES, noisy

SAMPLE = "GPU: 0\n    LIMIT:  100 °C\n#  size   count\n[   12.5] amdgpu: ready\n"
CLEAN = ["GPU: 0", "LIMIT: 100 °C", "# size count", "[ 12.5] amdgpu: ready"]


@given(noisy(SAMPLE))
def test_noise_leaves_the_same_lines(data):
    foreign = (*LOG_LINES, "```", "Here is what I get:")
    assert [line for line in text.clean_lines(data) if line not in foreign] == CLEAN


@given(st.binary() | st.text(st.characters()))
def test_any_input_decodes_to_text_that_can_be_written(data):
    assert b"\r" not in text.decode(data).encode()


@pytest.mark.parametrize("codec", ["utf-8", "latin-1"])
def test_utf16_is_recovered_after_a_wrong_decoding(codec):
    assert text.decode("GPU: 0\n".encode("utf-16").decode(codec, "replace")) == "GPU: 0\n"


def test_the_nuls_that_a_crash_leaves_in_a_log_are_not_utf16():
    assert text.decode(b"\0" * 600 + b"next boot\n") == "next boot\n"


def test_lines_are_not_split_at_block_boundaries():
    lines = [f"line {number}" for number in range(30_000)]
    assert list(text.clean_lines("\n".join(lines))) == lines


@pytest.mark.parametrize(("value", "named"), [(None, "nothing"), ({"stdout": ""}, "a mapping"), (3, "int")])
def test_the_error_for_input_that_is_not_text_names_its_type(value, named):
    with pytest.raises(InputError, match=named):
        text.clean_lines(value)


def test_text_past_the_limit_is_refused():
    with pytest.raises(InputError, match="256 MiB"):
        text.clean_lines(bytes(text.MAX_BYTES + 1))
