"""A tool's output, distorted as when people save and paste it. Every parser must give the same result for each form."""

import codecs
import re
import textwrap

from hypothesis import strategies as st

LOG_LINES = (
    "node01:4711:4711 [0] NCCL INFO Channel 00/0 : 0[5000] -> 1[15000] via P2P/IPC",
    "2026-01-05 10:15:00,123 INFO worker: heartbeat 42",
    "WARNING: this line came from another program",
    "[W105 10:15:00.123456789 socket.cpp:752] [c10d] waiting for 2 more peers",
)


def _each(change):
    return lambda text: "".join(f"{change(line)}\n" for line in text.splitlines())


def _interleave(text):
    lines = text.splitlines()
    return "".join(
        f"{line}\n" + (f"{LOG_LINES[number // 3 % len(LOG_LINES)]}\n" if number % 3 == 0 else "")
        for number, line in enumerate(lines)
    )


def _as_looked_up(data):
    """What Ansible's file lookup makes of a file."""
    return data.decode("utf-8", "surrogateescape").rstrip()


# In the order in which they can pile up.
EDITS = {
    "collapsed": _each(lambda line: " ".join(line.split())),
    "tabs": _each(lambda line: re.sub(" {2,}", "\t", line)),
    "no-break-spaces": _each(lambda line: line.replace("  ", "\xa0 ")),
    "interleaved": _interleave,
    "colour": _each(lambda line: "\x1b[1;32m" + line.replace(":", "\x1b[0m:\x1b[K", 1) + "\x1b[0m"),
    "torchrun": _each("[rank0]: {}".format),
    "mpirun": _each("[1,0]<stdout>:{}".format),
    "srun": _each(" 0: {}".format),
    "prompts": lambda text: f"(venv) ada@node01:~/run$ sudo ./tool --all\n{text}\n[root@node01 ~]# \n",
    "quoted": _each("> {}".format),
    "indented": _each("    {}  ".format),
    "fenced": lambda text: f"Here is what I get:\n```\n{text}\n```\n",
    "blank-lines": _each("{}\n".format),
    "crlf": lambda text: text.replace("\n", "\r\n"),
}
ENCODINGS = {
    "bytes": str.encode,
    "bom": lambda text: "\ufeff" + text,
    "bom-bytes": lambda text: text.encode("utf-8-sig"),
    "cp1252": lambda text: text.encode("cp1252", "replace"),
    "utf-16": lambda text: codecs.BOM_UTF16_LE + text.encode("utf-16-le"),
    "utf-16-be": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "utf-16-no-bom": lambda text: text.encode("utf-16-le"),
    "utf-16-lookup": lambda text: _as_looked_up(codecs.BOM_UTF16_LE + text.encode("utf-16-le")),
    "utf-16-be-lookup": lambda text: _as_looked_up(codecs.BOM_UTF16_BE + text.encode("utf-16-be")),
}
WRAPS = {
    "mail": lambda text, width: _each(lambda line: textwrap.fill(line, width, break_on_hyphens=False))(text),
    "flowed": lambda text, width: _each(lambda line: " \n".join(textwrap.wrap(line, width, break_on_hyphens=False)))(
        text
    ),
    "reply": lambda text, width: EDITS["quoted"](WRAPS["mail"](text, width)),
    "terminal": lambda text, width: _each(lambda line: "\n".join(re.findall(f".{{1,{width}}}", line)))(text),
}
NOISE = {**EDITS, **ENCODINGS}


def variants(text):
    """``(name, str or bytes)`` for each kind of noise alone."""
    return [(name, change(text)) for name, change in NOISE.items()]


@st.composite
def noisy(draw, text):
    """A Hypothesis strategy: the text under several kinds of noise at once."""
    chosen = draw(st.sets(st.sampled_from(list(EDITS))))
    for name, change in EDITS.items():
        text = change(text) if name in chosen else text
    return draw(st.sampled_from([str, *ENCODINGS.values()]))(text)
