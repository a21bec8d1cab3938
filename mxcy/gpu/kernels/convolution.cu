// Convolution in T: windows as the rows of matrices, and the depthwise form, which needs none.
// Neighbouring threads have neighbouring channels.

#include "windows.cuh"

// Where a channel's value under the first tap lies in matrices of (groups, places, taps, channels in a group).
__device__ inline Index cell_of(const Geometry& g, Index in_group, Index place, Index channel) {
    return (channel / in_group * g.examples * g.places + place) * g.taps * in_group + channel % in_group;
}

KERNEL unfold(UNIFORM Geometry g, Index in_group, const T* data, T* matrices) {
    FOR_EACH(item, g.examples * g.places * g.channels) {
        const Index place = item / g.channels, channel = item % g.channels;
        T* row = matrices + cell_of(g, in_group, place, channel);
        g.sources(place, [&](Index tap, Index pixel) {
            row[tap * in_group] = pixel < 0 ? 0 : data[pixel * g.channels + channel];
        });
    }
}

KERNEL fold(UNIFORM Geometry g, Index in_group, const T* matrices, T* out) {
    FOR_EACH(item, g.examples * g.pixels * g.channels) {
        const T* first = matrices + cell_of(g, in_group, 0, item % g.channels);
        T total = 0;
        g.readers(item / g.channels, [&](Index tap, const Point& place) {
            total += first[(g.number_of(place) * g.taps + tap) * in_group];
        });
        out[item] = total;
    }
}

// In the next two, `by_tap` holds the weights with the channels last.
KERNEL depthwise(UNIFORM Geometry g, const T* data, const T* by_tap, T* out) {
    FOR_EACH(item, g.examples * g.places * g.channels) {
        const Index channel = item % g.channels;
        T total = 0;
        g.sources(item / g.channels, [&](Index tap, Index pixel) {
            if (pixel >= 0) total += data[pixel * g.channels + channel] * by_tap[tap * g.channels + channel];
        });
        out[item] = total;
    }
}

KERNEL depthwise_data_gradient(UNIFORM Geometry g, const T* grad, const T* by_tap, T* out) {
    FOR_EACH(item, g.examples * g.pixels * g.channels) {
        const Index channel = item % g.channels;
        T total = 0;
        g.readers(item / g.channels, [&](Index tap, const Point& place) {
            total += grad[g.number_of(place) * g.channels + channel] * by_tap[tap * g.channels + channel];
        });
        out[item] = total;
    }
}

// The gradient of the weights from each `run` places, as (runs, channels, taps).
KERNEL depthwise_weight_gradients(UNIFORM Geometry g, Index run, const T* grad, const T* data, T* out) {
    const Index places = g.examples * g.places;
    FOR_EACH(item, ceil_div(places, run) * g.taps * g.channels) {
        const Index channel = item % g.channels, number = item / g.channels;
        const Point tap = point_in(number, g.depth.kernel, g.height.kernel, g.width.kernel);
        const Index part = tap.example;
        T total = 0;
        for (Index place = part * run; place < lesser(places, (part + 1) * run); ++place) {
            const Index pixel = g.under(g.place_at(place), tap.z, tap.y, tap.x);
            if (pixel >= 0) total += grad[place * g.channels + channel] * data[pixel * g.channels + channel];
        }
        out[(part * g.channels + channel) * g.taps + number % g.taps] = total;
    }
}
