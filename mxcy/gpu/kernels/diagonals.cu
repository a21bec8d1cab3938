// Where the triangle of a matrix lies that keeps `gap` away from the diagonal.

KERNEL triangle_positions(Index side, Index gap, Index lower, Index* out) {
    const Index lines = side - gap;
    FOR_EACH(item, lines * lines) {
        const Index line = item / lines, place = item % lines, row = line + gap;
        if (place <= line) out[line * (line + 1) / 2 + place] = lower ? row * side + place : place * side + row;
    }
}
