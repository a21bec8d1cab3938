// The moving statistics of batch normalisation.

// A batch with an error in it leaves them as they are, like the weights.
KERNEL track(Values value, Values average, Values out, Index count, double momentum, Fault fault) {
    FOR_EACH(at, count) {
        const double latest = value.get<double>(at);
        out.set(at, latest);
        if (!fault.is_waiting()) average.set(at, momentum * average.get<double>(at) + (1 - momentum) * latest);
    }
}
