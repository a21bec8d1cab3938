"""The state of the emulated cards: their memory, what is current on a thread, and counts of what was asked for."""

import bisect
import collections
import ctypes
import threading
import weakref

import numpy as np

CARDS = 2
CARD_BYTES = 1 << 32
POISON, GUARD, GUARD_BYTES = 0xFF, 0xA5, 256
_MOST_CACHED_BYTES = 1 << 28
_INTACT = bytes([GUARD]) * GUARD_BYTES

# Of "waits", "launches", "graphs" (their launches), "captures" and "products".
counts = collections.Counter()
# The pairs of GPUs of which the first may read the second.
peers = set()


class Misuse(BaseException):
    """Something that a real card would refuse, or get wrong. No handler in mxcy may swallow it."""


def require(condition, message):
    if not condition:
        raise Misuse(message)


class _Current(threading.local):
    def __init__(self):
        self.card, self.streams, self.capturing = 0, [], False


current = _Current()
# Whether blocks, warps and lanes run from the last to the first.
backwards = False


def wait():
    require(not current.capturing, "the host waits during a capture")
    counts["waits"] += 1


class _Region:
    """Bytes between two guards. A fresh or a freed one holds NaN, or -1."""

    def __init__(self, size, card):
        self.size, self.card, self.is_live = size, card, False
        self._whole = np.empty(size + 3 * GUARD_BYTES, np.uint8)
        first = GUARD_BYTES + -self._whole.ctypes.data % GUARD_BYTES
        self._whole[:first] = self._whole[first + size :] = GUARD
        self.bytes = self._whole[first : first + size]
        self.start = self.bytes.ctypes.data

    def check_guards(self):
        guards = (ctypes.string_at(at, GUARD_BYTES) for at in (self.start - GUARD_BYTES, self.start + self.size))
        require(all(guard == _INTACT for guard in guards), f"a write lies outside a block of {self.size} bytes")


class _Pool:
    def __init__(self):
        self.regions, self.starts = {}, []
        self.free = collections.defaultdict(list)
        self.cached_bytes = 0
        self.lock = threading.RLock()

    def take(self, size):
        with self.lock:
            if self.cached_bytes > _MOST_CACHED_BYTES:
                self.release()
            if reusable := self.free[current.card, size]:
                region = self.regions[reusable.pop(reusable.index(min(reusable)))]
                self.cached_bytes -= size
            else:
                region = _Region(size, current.card)
                self.regions[region.start] = region
                bisect.insort(self.starts, region.start)
            region.bytes[:], region.is_live = POISON, True
            return region

    def give_back(self, region):
        with self.lock:
            region.bytes[:], region.is_live = POISON, False
            self.free[region.card, region.size].append(region.start)
            self.cached_bytes += region.size

    def release(self):
        with self.lock:
            for starts in list(self.free.values()):
                while starts:
                    region = self.regions.pop(starts.pop())
                    self.starts.remove(region.start)
                    self.cached_bytes -= region.size

    def around(self, address):
        """Return the region that holds an address, or ends there, or None."""
        with self.lock:
            at = bisect.bisect_right(self.starts, address)
            region = self.regions[self.starts[at - 1]] if at else None
        return region if region and address <= region.start + region.size else None

    def used_bytes(self, card):
        return sum(region.size for region in list(self.regions.values()) if region.card == card and region.is_live)


pool = _Pool()


class _Allocation:
    def __init__(self, size):
        self.region = pool.take(size)
        weakref.finalize(self, pool.give_back, self.region).atexit = False


class MemoryPointer:
    def __init__(self, allocation, ptr):
        self.mem, self.ptr = allocation, ptr

    def __add__(self, offset):
        return MemoryPointer(self.mem, self.ptr + offset)


def alloc(size):
    require(not current.capturing, "memory is allocated during a capture")
    if size > CARD_BYTES:
        raise MemoryError(f"Out of memory allocating {size} bytes")
    allocation = _Allocation(size)
    return MemoryPointer(allocation, allocation.region.start)


def bytes_at(address, size, card=None):
    """Return device memory, which has to lie within one live block of the card."""
    region = pool.around(address)
    require(region and region.is_live, "an address is not in a live block of device memory")
    require(region.card == (current.card if card is None else card), "an address belongs to another card")
    require(address + size <= region.start + region.size, "a range runs past the end of its block")
    return region.bytes[address - region.start : address - region.start + size]


def host_bytes_at(address, size):
    require(not pool.around(address), "device memory is taken for the host's")
    return np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(address))
