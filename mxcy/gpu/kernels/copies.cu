// Many copies in one launch. `blockIdx.y` chooses among them.

struct Copy {
    char* target;
    const char* source;
    Index size;
};

KERNEL copy_all(UNIFORM Jobs<Copy> jobs) {
    typedef Pack<Word, 2> Piece;
    const Copy& job = jobs.of[blockIdx.y];
    const Index pieces = ((Word)job.target | (Word)job.source) % sizeof(Piece) ? 0 : job.size / sizeof(Piece);
    const Index done = pieces * sizeof(Piece);
    FOR_EACH(at, pieces) ((Piece*)job.target)[at] = ((const Piece*)job.source)[at];
    FOR_EACH(at, job.size - done) job.target[done + at] = job.source[done + at];
}
