"""``compile GPU`` or ``disassemble``, from standard input to standard output. Run it with ``amd_software.python``.

The disassembler is the one in libamd_comgr, which hiprtc needs anyway.
"""

import ctypes
import struct
import sys
from ctypes import CFUNCTYPE, byref, c_char_p, c_size_t, c_uint64, c_void_p

_DATA_KIND_EXECUTABLE = 8
_SECTION = struct.Struct("<4xIQQQQI20x")  # type, flags, address, offset, size, link
_SYMBOL = struct.Struct("<IBxHQQ")  # name, info, section, address, size
_SYMBOL_TABLE, _FUNCTION = 2, 2


def _call(function, *arguments):
    if status := function(*arguments):
        sys.exit(f"{function.__name__} returned {status}")


def _sized(get_size, get, program):
    size = c_size_t()
    _call(get_size, program, byref(size))
    buffer = ctypes.create_string_buffer(size.value)
    _call(get, program, buffer)
    return buffer.raw


def compile_source(source, gpu):
    rtc, program = ctypes.CDLL("libhiprtc.so"), c_void_p()
    _call(rtc.hiprtcCreateProgram, byref(program), source, b"kernel.hip", 0, None, None)
    if status := rtc.hiprtcCompileProgram(program, 1, (c_char_p * 1)(f"--offload-arch={gpu}".encode())):
        log = _sized(rtc.hiprtcGetProgramLogSize, rtc.hiprtcGetProgramLog, program)
        sys.exit(f"hiprtcCompileProgram returned {status}\n{log.decode(errors='replace')}")
    return _sized(rtc.hiprtcGetCodeSize, rtc.hiprtcGetCode, program)


def _functions(elf):
    """Each function's name, and where its code starts and ends in the file."""
    table, count = struct.unpack_from("<40xQ12xH", elf)
    sections = list(_SECTION.iter_unpack(elf[table : table + count * _SECTION.size]))
    _, _, _, offset, size, link = next(section for section in sections if section[0] == _SYMBOL_TABLE)
    names = elf[sections[link][3] :]
    for name, info, index, address, length in _SYMBOL.iter_unpack(elf[offset : offset + size]):
        if info & 0xF == _FUNCTION:
            start = address - sections[index][2] + sections[index][3]
            yield names[name : names.index(0, name)].decode(), start, start + length


def disassemble(elf):
    if not elf.startswith(b"\x7fELF"):
        sys.exit("This is not a code object: it has no ELF header.")
    comgr, lines = ctypes.CDLL("libamd_comgr.so"), []
    data, info, step = c_uint64(), c_uint64(), c_uint64()
    isa, isa_size = ctypes.create_string_buffer(256), c_size_t()
    _call(comgr.amd_comgr_create_data, _DATA_KIND_EXECUTABLE, byref(data))
    _call(comgr.amd_comgr_set_data, data, c_size_t(len(elf)), elf)
    _call(comgr.amd_comgr_get_data_isa_name, data, byref(isa_size), None)
    _call(comgr.amd_comgr_get_data_isa_name, data, byref(isa_size), isa)

    @CFUNCTYPE(c_uint64, c_uint64, c_void_p, c_uint64, c_void_p)
    def read(start, target, size, _):
        piece = elf[start : start + size]
        ctypes.memmove(target, piece, len(piece))
        return len(piece)

    record = CFUNCTYPE(None, c_char_p, c_void_p)(lambda text, _: lines.append(f"\t{text.decode().strip()}\n"))
    annotate = CFUNCTYPE(None, c_uint64, c_void_p)(lambda *_: None)
    _call(comgr.amd_comgr_create_disassembly_info, isa, read, record, annotate, byref(info))
    for name, position, end in _functions(elf):
        lines.append(f"{name}:\n")
        while position < end:
            _call(comgr.amd_comgr_disassemble_instruction, info, c_uint64(position), None, byref(step))
            position += step.value
    return "".join(lines)


if __name__ == "__main__":
    given = sys.stdin.buffer.read()
    if sys.argv[1] == "compile":
        sys.stdout.buffer.write(compile_source(given, sys.argv[2]))
    else:
        sys.stdout.write(disassemble(given))
