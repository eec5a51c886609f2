# SPDX-License-Identifier: BSD-2-Clause
"""Writes the memory of a tiny JVM, in the layout of hotspot_fuzz.c."""
import struct
import sys

memory = bytearray(0x900)


def put(address, form, *values):
    struct.pack_into("<" + form, memory, address, *values)


def put_bytes(address, data):
    memory[address:address + len(data)] = data


# One code heap, with two blocks of four segments. The interpreter's queue.
put(0x08, "QQQ", 0x20, 0x60, 0x70)
put(0x20, "QQQ", 1, 0x30, 0x38)
put(0x38, "QQQI4x8B", 0x200, 0x400, 0x58, 6, 0, 1, 2, 3, 0, 1, 2, 3)
put(0x60, "QI", 0x400, 0x80)
# The list of stubs.
put(0x70, "Q5Q", 0, 0, 0x618, 0x360, 0x370, 0)

# A Method, its ConstMethod with a line table, its pool, its class and their Symbols.
put(0x100, "Q", 0x108)
put(0x108, "QIHHH6x", 0x130, 5, 1, 6, 1)
put_bytes(0x120, bytes.fromhex("ff00c001110a00"))
put(0x130, "QQIH2x3Q", 0x160, 0x99, 3, 2, 0, 0x168, 0x170)
put(0x160, "QH6sH6sH10s", 0x178, 3, b"run", 6, b"B.java", 8, b"a/B+0x12")

# An nmethod with a prologue, a loop that polls, a call and an epilogue; two scopes.
put(0x200, "Q6Q7IB", 1, 0x600, 0x260, 0x290, 0x100, 0x2e0, 0x286, 5, 4, 7, 0, 0xd0, 0x88, 0xa8, 0)
put_bytes(0x260, bytes.fromhex("554883ec10 ffc0 418502 75f9 e800000000 48896c2408 4883c410 5dc3 ffe0"))
put(0x290, "8i", 7, 4, 0, 0, 17, 1, 0, 0)
put(0x2d8, "Q7B", 0x100, 0, 0, 1, 2, 1, 1, 4)
# A stub that aligns the stack.
put(0x300, "Q3Q", 1, 0x608, 0x360, 0x390)
put_bytes(0x360, bytes.fromhex("55488bec 4883e4f0 62f17c481007 c5f877 ffd0 7402 ffe1 488d65f8 c9c3"))
# The interpreter: a method's entry and exit, and the last codelet.
put(0x400, "QQ", 0x620, 0x40)
put_bytes(0x410, bytes.fromhex("90 584c8d74ccf8 5055488bec 4155 48892424 9090 c9415d488be341ffe5"))
put(0x440, "QQ", 0x630, 0x40)
put(0x600, "8s16s8s16s24s", b"nmethod", b"StubRoutines", b"copy", b"method entry",
    b"deoptimization entry")

# A compiled frame that returns to an interpreted one, which returns to the stub.
put(0x700, "4Q", 0x271, 0, 0x760, 0x450)
put(0x720, "10Q", 0x11c, 0, 0x99, 0, 0, 0x100, 0, 0x770, 0x770, 0x373)
# The symbols, and a table of one field and one of a type.
put(0x780, "10Q", 0x800, 24, 0, 8, 16, 16, 0x830, 16, 0, 8)
put(0x800, "3Q", 0x860, 0x878, 0x850)
put(0x830, "2Q16xI", 0x860, 8, 17)
put(0x860, "24s24s", b"Abstract_VM_Version", b"_vm_major_version")
sys.stdout.buffer.write(memory)
