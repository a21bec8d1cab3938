// Pooling of T. uint8 is for quantized networks.

#include "windows.cuh"

enum { MAX, SUM, PADDED_MEAN, MEAN };

// The part of a window that lies inside the image along one axis.
struct Span {
    Index begin, end, divisor;

    __device__ Span(const Axis& axis, Index place, Index kind) {
        const Index start = axis.source(place, 0), stop = lesser(start + axis.kernel, axis.length + axis.pad);
        begin = greater<Index>(0, start);
        end = lesser(stop, axis.length);
        divisor = kind == PADDED_MEAN ? stop - start : kind == MEAN ? end - begin : 1;
    }
};

struct Box {
    Span z, y, x;

    __device__ Box(const Geometry& g, const Point& place, Index kind)
        : z(g.depth, place.z, kind), y(g.height, place.y, kind), x(g.width, place.x, kind) {}

    __device__ double divisor() const { return (double)z.divisor * y.divisor * x.divisor; }
};

// Write the results, or else the `winners`: where in `data` each window's first NaN or first largest value lies.
KERNEL pool(UNIFORM Geometry g, Index kind, const T* data, T* out, Index* winners) {
    FOR_EACH(item, g.examples * g.places * g.channels) {
        const Point place = g.place_at(item / g.channels);
        const Box box(g, place, kind);
        const Index channel = item % g.channels;
        Index winner = -1;
        T largest = 0;
        double total = 0;
        for (Index z = box.z.begin; z < box.z.end; ++z) {
            for (Index y = box.y.begin; y < box.y.end; ++y) {
                Index at = g.pixel_at(place.example, z, y, box.x.begin) * g.channels + channel;
                for (Index x = box.x.begin; x < box.x.end; ++x, at += g.channels) {
                    const T value = data[at];
                    if (kind != MAX) {
                        total += value;
                    } else if (winner < 0 || (largest == largest && !(value <= largest))) {
                        winner = at;
                        largest = value;
                    }
                }
            }
        }
        if (winners) winners[item] = winner;
        else if (kind == MAX) out[item] = largest;
        else out[item] = (T)(__dmul_rn(total, 1 / box.divisor()) + (sizeof(T) == 1 ? 0.5 : 0));
    }
}

KERNEL spread(UNIFORM Geometry g, Index kind, const T* grad, const Index* winners, T* out) {
    FOR_EACH(item, g.examples * g.pixels * g.channels) {
        const Index channel = item % g.channels;
        T total = 0;
        g.readers(item / g.channels, [&](Index, const Point& place) {
            const Index at = g.number_of(place) * g.channels + channel;
            if (kind != MAX) total += grad[at] / (T)Box(g, place, kind).divisor();
            else if (winners[at] == item) total += grad[at];
        });
        out[item] = total;
    }
}
