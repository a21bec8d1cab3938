// Walking a window over images whose channels come last. Kernels always see three spatial axes.
// Pixels are those of the input and places those of the output, both counted through the whole batch.

struct Axis {
    Index length, places, kernel, stride, pad, dilate;

    __device__ Index source(Index place, Index tap) const { return place * stride + tap * dilate - pad; }
    __device__ bool holds(Index pixel) const { return pixel >= 0 && pixel < length; }

    // Call `visit(place, tap)` for each window that reads a pixel.
    template <typename Visit> __device__ void readers(Index pixel, const Visit& visit) const {
        const Index padded = pixel + pad, last = lesser(places - 1, padded / stride);
        const Index first = ceil_div(greater<Index>(0, padded - (kernel - 1) * dilate), stride);
        for (Index place = first; place <= last; ++place) {
            const Index offset = padded - place * stride;
            if (dilate == 1) visit(place, offset);
            else if (offset % dilate == 0) visit(place, offset / dilate);
        }
    }
};

struct Point {
    Index example, z, y, x;
};

__device__ inline Point point_in(Index number, Index depth, Index height, Index width) {
    const Index line = number / width, plane = line / height;
    return {plane / depth, plane % depth, line % height, number % width};
}

// What `Sliding.geometry` returns.
struct Geometry {
    Axis depth, height, width;
    Index examples, channels, pixels, places, taps;

    __device__ Point place_at(Index number) const {
        return point_in(number, depth.places, height.places, width.places);
    }

    __device__ Index number_of(const Point& place) const {
        return place.example * places + (place.z * height.places + place.y) * width.places + place.x;
    }

    // Return the number of a pixel, or -1 for padding.
    __device__ Index pixel_at(Index example, Index z, Index y, Index x) const {
        if (!depth.holds(z) || !height.holds(y) || !width.holds(x)) return -1;
        return example * pixels + (z * height.length + y) * width.length + x;
    }

    __device__ Index under(const Point& place, Index i, Index j, Index k) const {
        return pixel_at(place.example, depth.source(place.z, i), height.source(place.y, j), width.source(place.x, k));
    }

    // Call `visit(tap, pixel)` for all of a window.
    template <typename Visit> __device__ void sources(Index number, const Visit& visit) const {
        const Point place = place_at(number);
        Index tap = 0;
        for (Index i = 0; i < depth.kernel; ++i) {
            for (Index j = 0; j < height.kernel; ++j) {
                for (Index k = 0; k < width.kernel; ++k) visit(tap++, under(place, i, j, k));
            }
        }
    }

    // Call `visit(tap, place)` for each window that reads a pixel. So a gradient is gathered, and needs no atomics.
    template <typename Visit> __device__ void readers(Index number, const Visit& visit) const {
        const Point pixel = point_in(number, depth.length, height.length, width.length);
        depth.readers(pixel.z, [&](Index z, Index i) {
            height.readers(pixel.y, [&](Index y, Index j) {
                width.readers(pixel.x, [&](Index x, Index k) {
                    visit((i * height.kernel + j) * width.kernel + k, Point{pixel.example, z, y, x});
                });
            });
        });
    }
};
