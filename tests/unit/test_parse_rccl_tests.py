import re

import pytest
from ansible.errors import AnsibleFilterError
from ansible_collections.gpuops.rocm.plugins.filter.parsers import FilterModule
from ansible_collections.gpuops.rocm.plugins.module_utils._base.errors import InputError
from ansible_collections.gpuops.rocm.plugins.module_utils._parse import rccl_tests
from ansible_collections.gpuops.rocm.plugins.module_utils._parse.rccl_tests import parse_rccl_tests, parse_runs
from hypothesis import given
from hypothesis import strategies as st

from tests.support.captures import capture
from tests.support.noise import noisy, variants

GIB = 2**30
# collective, ranks, rows, average, correct; then time, algbw, busbw and wrong at 8 GiB, out of place and in place
CAPTURES = {
    "mi350x-all_reduce": ("all_reduce", 8, 31, 111.827, True, (41644, 206.27, 360.97, 0), (40903, 210.01, 367.51, 0)),
    "mi355x-all_reduce": ("all_reduce", 8, 2, 273.886, True, (36956, 232.43, 406.76, 0), (36911, 232.72, 407.26, 0)),
    "mi355x-2-nodes-all_reduce": (
        "all_reduce", None, 2, 135.701, True, (43674, 196.68, 368.78, 0), (43684, 196.64, 368.70, 0),
    ),
    "mi355x-alltoall": ("alltoall", 8, 2, 236.187, True, (20837, 412.23, 360.71, 0), (20817, 412.64, 361.06, None)),
    "old-nccl_allgather": (None, 8, 34, 58.2651, None, (33646, 255.31, 223.39, None), (32669, 262.94, 230.07, None)),
    "old-nccl_allreduce": (
        "all_reduce", 8, 34, 68.4048, None, (63896, 134.44, 235.26, None), (63959, 134.30, 235.03, None),
    ),
    "old-nccl_alltoall": (None, 8, 34, 58.6481, None, (33508, 256.36, 224.31, None), (33234, 258.47, 226.16, None)),
}  # fmt: skip
END = "# Out of bounds values : 0 OK\n# Avg bus bandwidth    : 1.5\n"
ROW = "  1024  256  float  sum  -1  42.68  0.02  0.04  {}  49.59  0.02  0.04  {}\n"


def text_of(name):
    return capture(f"rccl-tests/{name}.txt").read_text()


def test_every_capture_is_listed_here():
    assert {path.stem for path in capture("rccl-tests").iterdir()} == set(CAPTURES)


@pytest.mark.parametrize("name", CAPTURES)
def test_each_capture_gives_its_figures(name):
    table = parse_rccl_tests(text_of(name))
    (row,) = [row for row in table["rows"] if row["size_bytes"] == 8 * GIB]
    halves = [tuple(row[half][key] for key in ("time_us", "algbw", "busbw", "wrong")) for half in rccl_tests.PLACEMENTS]
    seen = (table["collective"], table["ranks"], len(table["rows"]), table["avg_busbw"], table["correct"], *halves)
    assert seen == CAPTURES[name]
    assert table["complete"] is True


@pytest.mark.parametrize("name", CAPTURES)
def test_noise_changes_nothing(name):
    clean = parse_rccl_tests(text_of(name))
    assert [noise for noise, text in variants(text_of(name)) if parse_rccl_tests(text) != clean] == []


@given(st.sampled_from(list(CAPTURES)), st.data())
def test_combined_noise_changes_nothing(name, data):
    assert parse_rccl_tests(data.draw(noisy(text_of(name)))) == parse_rccl_tests(text_of(name))


@given(st.sampled_from(list(CAPTURES)), st.data())
def test_a_table_cut_anywhere_is_not_complete(name, data):
    text = text_of(name)
    cut = text[: data.draw(st.integers(0, text.index("# Avg bus")))]
    assert not any(table["complete"] for table in parse_runs(cut))


@given(st.data())
def test_one_wrong_value_anywhere_is_found(data):
    text = text_of("mi350x-all_reduce")
    spot = data.draw(st.sampled_from(list(re.finditer(r"(?<=\.\d\d) 0(?= |\n)", text))))
    count = data.draw(st.sampled_from(["1", "512", "1.04858e+06"]))
    table = parse_rccl_tests(f"{text[: spot.start()]} {count}{text[spot.end() :]}")
    assert table["correct"] is False
    assert sum(row[half]["wrong"] for row in table["rows"] for half in rccl_tests.PLACEMENTS) == float(count)


@given(st.lists(st.one_of(st.text(), st.sampled_from([*ROW.split(), *END.split("\n"), "\n", "nan", "9" * 5000]))))
def test_any_text_gives_a_table_or_an_error_with_advice(words):
    try:
        table = parse_rccl_tests(" ".join(words))
    except InputError as error:
        assert "Pass " in str(error)
    else:
        assert table["rows"] or not table["complete"]


@pytest.mark.parametrize("stamp", ["", "[2026-01-05 10:15:00] "])
@pytest.mark.parametrize("host", ["GPU-6403", "10-4-3-3"])
@pytest.mark.parametrize("after", ["     sum      -1", "406.76      0", "407.26      0"])
def test_a_log_line_may_land_inside_a_row(after, host, stamp):
    text = text_of("mi355x-all_reduce").replace("GPU-6403", host)
    log = f"{stamp}{host}:9632:9700 [3] NCCL INFO Connected all rings\nNCCL version 2.26.6\n"
    assert parse_rccl_tests(text.replace(after, after + log, 1)) == parse_rccl_tests(text)


def test_a_log_line_of_an_unlisted_host_may_land_inside_a_row():
    text = text_of("mi355x-2-nodes-all_reduce")
    assert parse_rccl_tests(text.replace(" -1", " -1node7:1:2 [0] NCCL INFO x\n")) == parse_rccl_tests(text)


def test_closing_lines_do_not_make_up_for_missing_last_rows():
    lines = text_of("mi350x-all_reduce").splitlines()
    text = "\n".join(line for line in lines if not line.startswith("8589934592"))
    assert parse_rccl_tests(text)["complete"] is False
    limited = parse_rccl_tests(text.replace("# out-of", "# Reducing maxBytes to 5368709120 due to memory\n# out-of"))
    assert (limited["complete"], limited["memory_limit_bytes"]) == (True, 5 * GIB)


def test_wrong_values_in_half_a_row_count():
    table = parse_rccl_tests(ROW.format(0, 0) + "  2048  512  float  sum  -1  42.68  0.02  0.04  77")
    assert (len(table["rows"]), table["complete"], table["correct"]) == (1, False, False)


@pytest.mark.parametrize(
    ("error", "end", "correct"),
    [
        ("2e-07", END, True),
        ("0e+00", END, True),
        ("3e+00*", END, False),
        ("1e+00", END.replace("0 OK", "50 FAILED"), False),
    ],
)
def test_an_old_error_column_is_not_read_as_a_count_of_wrong_values(error, end, correct):
    head = "# size count type redop time algbw busbw error time algbw busbw error\n"
    table = parse_rccl_tests(head + ROW.replace("  -1", "").format(error, error) + end)
    assert table["correct"] is correct
    assert not table["rows"][0]["in_place"]["wrong"]


def test_an_in_place_run_has_no_out_of_place_figures():
    (row,) = parse_rccl_tests("#   in-place\n 1024 256 float sum -1 42.68 0.02 0.04 0\n" + END)["rows"]
    assert (row["out_of_place"], row["in_place"]["busbw"]) == (None, 0.04)


def test_extra_columns_at_the_end_are_ignored():
    assert parse_rccl_tests(ROW.format(0, "0  RING  LL  64") + END) == parse_rccl_tests(ROW.format(0, 0) + END)


def test_two_runs_are_never_merged():
    dead = text_of("mi355x-all_reduce").partition(" 17179869184    4294967296")[0]
    text = dead + text_of("mi350x-all_reduce") + text_of("mi355x-2-nodes-all_reduce")
    assert [(len(run["rows"]), run["complete"]) for run in parse_runs(text)] == [(1, False), (31, True), (2, True)]
    with pytest.raises(InputError, match="holds 3 runs"):
        parse_rccl_tests(text)


@pytest.mark.parametrize(
    "name",
    [
        "perftest/ib_loopback_all_sizes.txt",
        "rocm-smi/mi300x-all.txt",
        "rocminfo/mi300x.txt",
        "amd-smi/mi300a-static.txt",
    ],
)
def test_text_of_another_kind_is_an_error(name):
    with pytest.raises(InputError, match="not the output of rccl-tests"):
        parse_rccl_tests(capture(name).read_bytes())


@pytest.mark.parametrize("text", ["", None, "Memory access fault by GPU node-1", "# a comment\n1 2 3"])
def test_the_filter_fails_with_the_parsers_message(text):
    with pytest.raises(AnsibleFilterError, match="parse_rccl_tests: "):
        FilterModule().filters()["parse_rccl_tests"](text)


def test_a_table_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(rccl_tests, "MAX_ROWS", 10)
    with pytest.raises(InputError, match="more than 10 rows"):
        parse_rccl_tests(ROW.format(0, 0) * 11)


@pytest.mark.parametrize(
    ("printed", "rate"),
    [("407.26", 407.26), ("1234.5", 1234.5), ("12345", 12345), ("656643", 656643), ("1e+06", 1e6), ("2e+07", 2e7),
     ("inf", None), ("-inf", None), ("-nan", None)],
)  # fmt: skip
@pytest.mark.parametrize("time", ["0.08", "12345.6", "1234567", "1.2e+07"])
def test_a_figure_is_read_in_every_printed_form(printed, rate, time):
    half = f"  {time:>7}  {printed:>6}  {'0.00':>6}  {0:6}"
    table = parse_rccl_tests(f"  8589934592    2147483648     float     sum      -1{half * 2}\n{END}")
    assert (table["complete"], table["correct"]) == (True, True)
    assert table["rows"][0]["in_place"] == {"time_us": float(time), "algbw": rate, "busbw": 0, "wrong": 0}


@pytest.mark.parametrize("placements", [["out-of-place", "in-place"], ["in-place"]])
def test_per_iteration_columns_are_not_taken_for_the_second_half(placements):
    titles = "  ".join(f"{name} (+ per-iteration)" for name in placements)
    columns = "  time  algbw  busbw  #wrong  i_min  i_max  i_p99  i_cv%" * len(placements)
    halves = "  42.68  0.02  0.04  0  40.10  55.20  55.20  7.31" * len(placements)
    text = f"# {titles}\n# size count type redop root{columns}\n 1024 256 float sum -1{halves}  RING  LL  4\n{END}"
    table = parse_rccl_tests(text)
    assert (table["complete"], table["correct"]) == (True, True)
    assert table["rows"][0]["in_place"] == {"time_us": 42.68, "algbw": 0.02, "busbw": 0.04, "wrong": 0}
