// The gradient of the cross-entropy with class numbers, in T.

struct Targets {
    const double* labels;
    Index count, classes, places, ignoring;
    double ignored, smoothing, scale;
    Word* valid;  // If not null, the number of labels other than `ignored`, by which the scale is divided.
};

KERNEL check_labels(Targets targets, Fault fault) {
    FOR_EACH(at, ceil_div(targets.count, WARP) * WARP) {
        const double label = at < targets.count ? targets.labels[at] : 0;
        const bool counts = at < targets.count && label != targets.ignored;
        const bool is_class = label >= 0 && label < targets.classes && label == floor(label);
        if (at < targets.count && !is_class && (counts || !targets.ignoring)) fault.report(label, at, targets.classes);
        const unsigned counted = __ballot_sync(WHOLE_WARP, counts);
        if (targets.valid && at % WARP == 0) atomicAdd(targets.valid, (Word)__popc(counted));
    }
}

KERNEL class_error(Targets targets, const T* probabilities, T* out) {
    const T scale = targets.scale / (targets.valid ? greater<Word>(1, *targets.valid) : 1);
    const T spread = targets.smoothing / greater<Index>(1, targets.classes - 1), hit = 1 - targets.smoothing;
    FOR_EACH(at, targets.count * targets.classes) {
        const Index line = at / targets.places;
        const double label = targets.labels[line / targets.classes * targets.places + at % targets.places];
        const T wanted = label == line % targets.classes ? hit : spread;
        out[at] = targets.ignoring && label == targets.ignored ? 0 : (probabilities[at] - wanted) * scale;
    }
}
