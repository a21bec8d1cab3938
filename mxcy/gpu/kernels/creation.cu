// Evenly spaced values, each `repeat` times.

KERNEL count_wholes(Values out, Index size, Index repeat, Index first, Index step) {
    FOR_EACH(i, size) out.set(i, first + i / repeat * step);
}

// Two roundings, as on the host: a fused multiply-add could fall on the other side of a whole number.
KERNEL count_reals(Values out, Index size, Index repeat, double first, double step) {
    FOR_EACH(i, size) out.set(i, __dmul_rn((double)(i / repeat), step) + first);
}
