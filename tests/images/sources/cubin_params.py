"""Prints the parameter layout that the assembler recorded in a cubin.

One kernel a line, sorted, as `name offset:size ...`. The driver reports the same records.
"""

import struct
import sys
from pathlib import Path

SIZED_FORMAT = 4
PARAM, LARGE_PARAM = 0x17, 0x45
ENTRY_FLAG = 0x10

data = Path(sys.argv[1]).read_bytes()
(table,) = struct.unpack_from("<Q", data, 40)
count, names = struct.unpack_from("<HH", data, 60)
headers = [struct.unpack_from("<I20xQQ", data, table + 64 * i) for i in range(count)]
contents = [data[offset : offset + size] for _, offset, size in headers]


def string(strings, offset):
    return strings[offset : strings.index(0, offset)].decode()


def params(info):
    at = 0
    while at < len(info):
        form, attribute, length = struct.unpack_from("<BBH", info, at)
        at += 4
        if form == SIZED_FORMAT:
            if attribute in (PARAM, LARGE_PARAM):
                ordinal, offset, packed = struct.unpack_from("<4xHHI", info, at)
                yield ordinal, offset, packed >> 18 if attribute == PARAM else packed & 0xFFFF
            at += length


sections = {string(contents[names], name): body for (name, _, _), body in zip(headers, contents)}
symbols = struct.iter_unpack("<IxB18x", sections[".symtab"])
for kernel in sorted(string(sections[".strtab"], name) for name, flags in symbols if flags & ENTRY_FLAG):
    layout = sorted(params(sections[".nv.info." + kernel]))
    print(kernel, *(f"{offset}:{size}" for _, offset, size in layout))
