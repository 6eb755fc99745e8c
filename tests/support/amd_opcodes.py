"""Which instructions AMD's own libraries are made of: a count of every one in their kernels for gfx942.

There are over 100 million, which would take a disassembler minutes. But an instruction's first word gives its length
and its opcode. So a short loop in C sorts them all into kinds, and AMD's disassembler names one of each kind.
"""

import ctypes
import io
import json
import re
import struct
import subprocess
import tarfile
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from ..lab.system import LabError, call, install_packages
from . import amd_software, debian

GPU = "gfx942"
LIBRARIES = ("rocblas", "rccl")

_ENCODING = re.compile(r"_(e32|e64|dpp|sdwa)$")
_COUNTED = re.compile(r"v_|s_|ds_|(global|flat|buffer)_atomic_")
_NOT_COUNTED = re.compile(
    r"[vs]_nop|ds_nop|v_illegal|v_clrexcp"
    r"|s_(buffer_|scratch_)?(load|store)_|s_[di]cache_|s_atc_probe|s_mem(real)?time"
    r"|s_c?branch|s_call_|s_(get|set|swap)pc_|s_rfe_|s_endpgm|s_code_end|s_trap|s_set(halt|kill|prio|vskip)"
    r"|s_waitcnt|s_barrier|s_sleep|s_wakeup|s_sendmsg|s_[gs]etreg_|s_set_gpr_idx_|s_ttracedata|s_(in|de)cperflevel"
)

# The encodings are those of the chapter "Microcode Formats" in AMD's guide to the MI300's instruction set.
_TALLY = r"""
#include <stdint.h>
struct Kind { uint64_t count; uint32_t length, words[2], unused; };

extern "C" void tally(const uint32_t *at, uint64_t words, Kind *kinds) {
  for (const uint32_t *end = at + words; at < end;) {
    uint32_t word = *at, top = word >> 23, opcode, second;  // 0: no second word; 1: plain; 2: SDWA; 3: DPP
    if (!word) { at++; continue; }  // padding
    if (word >> 30 == 3) {  // VOP3 and memory. Bits 14 and 15 tell flat from global and scratch.
      opcode = word >> 14, second = 1;
    } else if (word >> 31) {
      bool literal0 = (word & 0xff) == 0xff, literal1 = (word >> 8 & 0xff) == 0xff;
      if (top == 0x17f) opcode = word >> 16 << 2, second = 0;  // SOPP
      else if (top == 0x17e) opcode = word >> 16 << 2, second = literal0 || literal1;  // SOPC
      else if (top == 0x17d) opcode = top << 9 | (word >> 8 & 0xff), second = literal0;  // SOP1
      else if (word >> 28 == 0xb) opcode = top << 9, second = top == 0x174;  // SOPK, and s_setreg_imm32_b32
      else opcode = top << 9, second = literal0 || literal1;  // SOP2
    } else {
      uint32_t vop2 = word >> 25, source = word & 0x1ff;
      bool constant = vop2 == 0x17 || vop2 == 0x18 || vop2 == 0x24 || vop2 == 0x25;  // v_fmamk_f32 and its like
      opcode = vop2 << 11 | (vop2 == 0x3f ? word >> 9 & 0xff : vop2 == 0x3e ? word >> 17 & 0xff : 0);  // VOP1, VOPC
      second = source == 0xf9 ? 2 : source == 0xfa ? 3 : source == 0xff || constant;
    }
    Kind &kind = kinds[opcode << 2 | second];
    uint32_t length = second ? 2 : 1;
    if (!kind.count++) kind.length = length, kind.words[0] = word, kind.words[1] = at + 1 < end ? at[1] : 0;
    at += length;
  }
}
"""
_KIND, _KINDS = struct.Struct("<QIII4x"), 1 << 20
_SECTION, _EXECUTABLE = struct.Struct("<8xQ8xQQ24x"), 4  # flags, offset, size
_BUNDLE = re.compile(rb"__CLANG_OFFLOAD_BUNDLE__[^\0]\0{7}|CCOB(?P<version>[\2\3])\0\x01\0")  # method 1 is zstd
_COMPRESSED_HEADERS = {2: struct.Struct("<8xI12x"), 3: struct.Struct("<8xQ16x")}  # by version: the whole size


def census():
    """For each of ``LIBRARIES``, how often each mnemonic stands in its code. That is not how often it runs."""
    folder = debian.made("amd-opcodes", _make, debian.SUITES[:1])  # it takes sid's packages where they are newer
    return {library: Counter(json.loads((folder / f"{library}.json").read_text())) for library in LIBRARIES}


def counted(mnemonic):
    """The opcode without its encoding, or None unless it is an arithmetic, LDS or atomic instruction."""
    return _ENCODING.sub("", mnemonic) if _COUNTED.match(mnemonic) and not _NOT_COUNTED.match(mnemonic) else None


def of(code_object):
    """How often each mnemonic stands in one small code object, for any GPU."""
    return Counter(_mnemonics(code_object))


def _mnemonics(code_object):
    return re.findall(r"^\t(\S+)", amd_software.disassemble(code_object), re.MULTILINE)


def _make(suite, build):
    install_packages({"/usr/bin/g++": "g++", "/usr/bin/zstd": "zstd"})
    source, program = build.with_name("tally.cpp"), build.with_name("tally.so")
    source.write_text(_TALLY)
    call("g++", "-O2", "-shared", "-fPIC", "-o", program, source)
    tally = ctypes.CDLL(str(program)).tally

    # A library's package has its soname in its name. The package of its headers knows it.
    headers = suite.download(*(f"lib{library}-dev" for library in LIBRARIES))
    depends = " ".join(call("dpkg-deb", "--field", package, "Depends") for package in headers)
    files = suite.download(*re.findall(rf"\blib(?:{'|'.join(LIBRARIES)})\d[\w.-]*", depends))

    def count(library):
        (package,) = (file for file in files if file not in headers and file.name.startswith(f"lib{library}"))
        kinds = ctypes.create_string_buffer(_KIND.size * _KINDS)
        for elf in _code_objects(package):
            for code in _code(elf):
                tally(code, ctypes.c_uint64(len(code) // 4), kinds)
        found = [(times, words[:length]) for times, length, *words in _KIND.iter_unpack(kinds) if times]
        if not found:
            raise LabError(f"{package.name} has no code for {GPU}.")
        (build / f"{library}.json").write_text(json.dumps(_named(found)))
        return f"{package.name}\n"

    with ThreadPoolExecutor() as pool:
        (build / "packages.txt").write_text("".join(pool.map(count, LIBRARIES)))


def _named(kinds):
    """Counts by mnemonic, from a count and an example of each kind."""
    listing = "".join(f".long {word}\\n" for _, words in kinds for word in words)
    source = f'__global__ void examples() {{ asm volatile("{listing}"); }}'
    done = amd_software.python([amd_software.COMPILER, "compile", GPU], stdin=source.encode())
    assert not done.returncode, done.stderr
    *names, last = _mnemonics(done.stdout)
    assert (len(names), last) == (len(kinds), "s_endpgm"), "The disassembler gives some instruction another length."
    counts = Counter()
    for name, (times, _) in zip(names, kinds):
        counts[name] += times
    return counts


def _code(elf):
    table, count = struct.unpack_from("<40xQ12xH", elf)
    for flags, offset, size in _SECTION.iter_unpack(elf[table : table + count * _SECTION.size]):
        if flags & _EXECUTABLE:
            yield elf[offset : offset + size]


def _code_objects(package):
    """Those for ``GPU``: in the library itself, and in the files that it loads."""
    with (
        subprocess.Popen(["dpkg-deb", "--fsys-tarfile", package], stdout=subprocess.PIPE) as unpack,
        tarfile.open(fileobj=unpack.stdout, mode="r|", bufsize=1 << 16) as archive,
    ):
        for member in archive:
            if member.isfile() and re.search(rf"\.so[.\d]*$|{GPU}[^/]*\.(co|hsaco)$", member.name):
                data = archive.extractfile(member).read()
                if GPU in member.name and data.startswith(b"\x7fELF"):
                    yield data
                else:
                    yield from _bundled(data)


def _bundled(data):
    """From each of Clang's offload bundles in these bytes, compressed or not."""
    position = 0
    while match := _BUNDLE.search(data, position):
        rest = memoryview(data)[match.start() :]
        if not match["version"]:
            position = match.end()
            plain = io.BytesIO(data)
            plain.seek(match.start())
            yield from _entries(plain)
            continue
        header = _COMPRESSED_HEADERS[ord(match["version"])]
        (size,) = header.unpack_from(rest)
        position = match.start() + size
        with tempfile.TemporaryFile() as packed:
            packed.write(rest[header.size : size])
            packed.seek(0)
            with subprocess.Popen(["zstd", "-dcq", "--long=31"], stdin=packed, stdout=subprocess.PIPE) as unpack:
                yield from _entries(unpack.stdout)


def _entries(bundle):
    """Read no more of it than is needed, and keep no other GPU's code: RCCL's bundle has over a gigabyte."""
    (count,) = struct.unpack("<24xQ", bundle.read(32))
    position, wanted = 32, []
    for _ in range(count):
        offset, size, length = struct.unpack("<QQQ", bundle.read(24))
        position += 24 + length
        if GPU.encode() in bundle.read(length):
            wanted.append((offset, size))
    for offset, size in sorted(wanted):
        for skipped in range(position, offset, 1 << 20):
            bundle.read(min(offset - skipped, 1 << 20))
        elf, position = bundle.read(size), offset + size
        assert len(elf) == size, "A bundle ends early."
        yield elf
