# Walking a window over images whose channels come last. Kernels always see three spatial axes.
from libc.string cimport memcpy, memset

from mxcy._core.platform cimport Index

cdef struct Axis:
    Index length
    Index places  # The length in the output.
    Index kernel
    Index stride
    Index pad
    Index dilate

# What `Sliding.geometry` returns.
cdef struct Geometry:
    Axis depth
    Axis height
    Axis width
    Index examples
    Index channels
    Index pixels  # In one example of the input.
    Index places  # The same in the output.
    Index taps  # In a window.

cdef struct Place:
    Index example
    Index z
    Index y
    Index x


cdef inline Place place_at(const Geometry* g, Index number) noexcept nogil:
    cdef Index line = number % g.places // g.width.places
    return Place(number // g.places, line // g.height.places, line % g.height.places, number % g.width.places)


cdef inline void advance(const Geometry* g, Place* place) noexcept nogil:
    place.x += 1
    if place.x == g.width.places:
        place.x, place.y = 0, place.y + 1
    if place.y == g.height.places:
        place.y, place.z = 0, place.z + 1
    if place.z == g.depth.places:
        place.z, place.example = 0, place.example + 1


cdef inline Index source_of(const Axis* axis, Index place, Index tap) noexcept nogil:
    return place * axis.stride + tap * axis.dilate - axis.pad


cdef inline void locate(const Geometry* g, const Place* place, Index* pixels) noexcept nogil:
    """Write the number of the pixel under each tap, counted through the whole batch, or -1 for padding."""
    cdef Index i, j, k, z, y, x, line
    cdef bint inside
    for i in range(g.depth.kernel):
        z = source_of(&g.depth, place.z, i)
        for j in range(g.height.kernel):
            y = source_of(&g.height, place.y, j)
            inside = 0 <= z < g.depth.length and 0 <= y < g.height.length
            line = place.example * g.pixels + (z * g.height.length + y) * g.width.length
            for k in range(g.width.kernel):
                x = source_of(&g.width, place.x, k)
                pixels[k] = line + x if inside and 0 <= x < g.width.length else -1
            pixels += g.width.kernel


cdef inline void unfold(char* row, const char* data, const Index* pixels, Index taps, Index size, Index pitch,
                        int padding) noexcept nogil:
    """Copy `size` bytes of each of the `pixels`, which are `pitch` bytes apart, side by side into `row`."""
    cdef Index tap = 0, run
    while tap < taps:
        run = 1
        if pixels[tap] < 0:
            memset(row + tap * size, padding, size)
        else:
            while size == pitch and tap + run < taps and pixels[tap + run] == pixels[tap] + run:
                run += 1
            memcpy(row + tap * size, data + pixels[tap] * pitch, run * size)
        tap += run
