"""Story files: checked, and sped up in memory.

About a third of a turn goes to a few slow spots in Inform's library. Each is found by its bytes,
and gets shorter Z-code with the same effect in the same place. One that is not found stays slow.
"""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

Patch = tuple[int, list[str]]
"""An address, and the instructions to write there, in hex."""


def read_story(story: Path) -> bytes:
    """The interpreter would end the whole process on a bad file."""
    data = story.read_bytes()
    length, checksum = int.from_bytes(data[26:28]) * 8, int.from_bytes(data[28:30])
    if data[:1] != b"\x08" or not 64 < length <= len(data):
        raise ValueError(f"{story} is not a .z8 story file, or is cut short.")
    if np.frombuffer(data, np.uint8)[64:length].sum(dtype=np.uint16) != checksum:
        raise ValueError(f"{story} is damaged: its checksum is wrong.")
    return data


def speed_up(story: bytes) -> bytes:
    faster = bytearray(story)
    for shortcut in SHORTCUTS:
        for address, instructions in shortcut(story):
            code = bytes.fromhex("".join(instructions))
            faster[address : address + len(code)] = code
    return bytes(faster)


def _shift_for_block_size(story: bytes) -> Iterator[Patch]:
    """`FlexSize` doubles a number in a loop, and reads the exponent anew on each turn."""
    for loop in _find("0d0201 8c0006 56020202 e027(....)010000 62030047 9503 8cffee ab02", story):
        shift = [
            f"e027{loop[1].hex()}010003",  # n = block->0, through Inform's checked read
            "be026f010300",  # log_shift 1 n -> sp
            "b8",  # ret_popped
        ]
        yield loop.start(), shift


def _scan_once(story: bytes) -> Iterator[Patch]:
    """`ScanPropertyMetadata` reads each entry twice, and checks the bounds of a list that ends."""
    read = "420300c8 c28f03....d3 fa185f....1d03....0127 e87f00 8c0008 cf2f(....)0300"
    for loop in _find(f"2d0302 {read} 420000ec {read} 610100c1", story):
        scan = [
            f"cf2f{loop[1].hex()}0203",  # i = table-->off
            "420300c0",  # jl i 0 ?rfalse
            "9502",  # inc off
            "6101033ff1",  # je obj i, or else back to the top
            "b0",  # rtrue
        ]
        yield loop.start(), scan


def _compare_in_line(story: bytes) -> Iterator[Patch]:
    """Bounds checks call `Unsigned__Compare`. With the top bits flipped, a signed test will do."""
    for routine in _find("04 610102c0 420100d0 420200c9 630102c1 8bffff 8bffff 42020041", story):
        for call in _find(f"e023{routine.start() // 8:04x}(..)(....)00 420000", story, None):
            compare = [
                f"d48f{call[1].hex()}800000",  # add address 0x8000 -> sp
                f"c28f00{int.from_bytes(call[2]) ^ 0x8000:04x}",  # jl sp limit, on the old branch
            ]
            yield call.start(), compare


def _clear_at_once(story: bytes) -> Iterator[Patch]:
    """`FlexAllocate` clears a new block byte by byte, with a checked write for each."""
    for loop in _find("2d0c0d 620c044e f929....070c00 950c 8cfff2 ab07", story):
        clear = [
            "75040d00",  # sub size header -> sp
            "74070d00",  # add block header -> sp
            "fd9b000000",  # copy_table sp 0 sp, which writes zeros
            "ab07",  # ret block
        ]
        yield loop.start(), clear


def _read_kind_directly(story: bytes) -> Iterator[Patch]:
    """`WhetherProvides` makes two calls to read an object's kind. Where it has none, that is 0."""
    for calls in _find("e027....011800 a000806b e027....0118ff 2d09ff 430900", story):
        yield calls.start(), ["51011809", "8c0010"]  # get_prop obj KD_Count -> l; jump to its test


def _read_tables_in_line(story: bytes) -> Iterator[Patch]:
    """A table's entry takes two calls of `RT__ChLDW`, which is only a `loadw`."""
    # Its address stays on as a third operand, which Frotz ignores, so that no instruction moves.
    operand_types = {0x2B: "a3", 0x27: "93"}
    for routine in _find("02 6f010200 ab00 00", story):
        address = f"{routine.start() // 8:04x}"
        call = f"e0(2b|27){address}(....)"
        for pair in _find(f"{call}00 {call}", story, None):
            for types, operands in ((1, 2), (3, 4)):
                read = ["cf", operand_types[pair[types][0]], pair[operands].hex(), address]
                yield pair.start(types) - 1, read


SHORTCUTS = (
    _shift_for_block_size,
    _scan_once,
    _compare_in_line,
    _clear_at_once,
    _read_kind_directly,
    _read_tables_in_line,
)


def _find(hex_pattern: str, story: bytes, most: int | None = 1) -> Iterator[re.Match[bytes]]:
    """In the pattern, two dots are any byte; parentheses and bars are a regex's."""
    pattern = re.sub("([0-9a-f]{2})", r"\\x\1", hex_pattern.replace(" ", "").replace("..", "."))
    return islice(re.finditer(pattern.encode(), story, re.DOTALL), most)
