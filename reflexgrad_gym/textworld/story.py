"""Story files: checked, and sped up in memory.

About a quarter of a turn goes to three small routines of Inform's library. They get shorter Z-code
with the same effect, in the same place. A story that lacks one of them runs as it is.
"""

import re
from collections.abc import Iterator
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
        for call in _find(f"e023{routine.start() // 8:04x}(..)(....)00 420000", story):
            compare = [
                f"d48f{call[1].hex()}800000",  # add address 0x8000 -> sp
                f"c28f00{int.from_bytes(call[2]) ^ 0x8000:04x}",  # jl sp limit, on the old branch
            ]
            yield call.start(), compare


SHORTCUTS = (_shift_for_block_size, _scan_once, _compare_in_line)


def _find(hex_pattern: str, story: bytes) -> Iterator[re.Match[bytes]]:
    """In the pattern, two dots are any byte, and parentheses make a group."""
    pattern = re.sub("([0-9a-f]{2})", r"\\x\1", hex_pattern.replace(" ", "").replace("..", "."))
    return re.finditer(pattern.encode(), story, re.DOTALL)
