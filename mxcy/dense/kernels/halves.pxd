from libc.stdint cimport uint16_t, uint32_t

from mxcy._core.platform cimport Index

cdef extern from "halves.h" nogil:
    void widen_halves(float* out, const uint16_t* halves, Index count)
    void narrow_floats(uint16_t* out, const float* values, Index count)  # To the nearest.
    void add_halves(float* totals, const uint16_t* halves, float weight, Index count)
    float bits_to_float(uint32_t bits)
    uint32_t float_to_bits(float value)
