// Random values. Each has a generator of its own, made from the seed and its position.

// In the order of `_DISTRIBUTIONS` in random.py.
enum { UNIFORM_REAL, NORMAL, GAMMA, EXPONENTIAL, POISSON, NEGATIVE_BINOMIAL, OVERDISPERSED };

__device__ inline bool is_finite(double value) { return value - value == 0; }

// SplitMix64, started from a value of the seed's own sequence.
struct Generator {
    static constexpr Word STEP = 0x9E3779B97F4A7C15ULL;
    Word state;

    __device__ Generator(Index seed, Index position) : state(seed + position * STEP) { state = bits(); }

    __device__ Word bits() {
        Word mixed = state += STEP;
        mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9ULL;
        mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EBULL;
        return mixed ^ mixed >> 31;
    }

    // Never 0 or 1.
    __device__ double unit() { return ((bits() >> 12) + 0.5) / (1LL << 52); }

    template <typename A = double> __device__ A normal() {
        const A radius = sqrt(-2 * log((A)unit()));
        return radius * cos((A)(6.283185307179586 * unit()));
    }

    // Marsaglia and Tsang's rejection, which needs a shape of at least 1.
    __device__ double gamma(double shape) {
        const double shrunk = shape < 1 ? pow(unit(), 1 / shape) : 1, mode = (shape < 1 ? shape + 1 : shape) - 1.0 / 3;
        while (true) {
            const double x = normal(), root = 1 + x / sqrt(9 * mode), cube = root * root * root;
            if (root > 0 && !(log(unit()) >= x * x / 2 + mode * (1 - cube + log(cube)))) return shrunk * mode * cube;
        }
    }

    // Counting arrivals for a small mean, and else Hoermann's transformed rejection.
    __device__ double poisson(double mean) {
        if (!(mean >= 10)) {
            double count = 0;
            for (double time = -log(unit()); time < mean; time -= log(unit())) ++count;
            return count;
        }
        const double b = 0.931 + 2.53 * sqrt(mean), a = 0.02483 * b - 0.059;
        while (true) {
            const double centred = unit() - 0.5, height = unit(), margin = 0.5 - fabs(centred);
            const double count = floor((2 * a / margin + b) * centred + mean + 0.43);
            if (margin >= 0.07 && height <= 0.9277 - 3.6224 / (b - 2)) return count;
            const double hat = (1.1239 + 1.1328 / (b - 3.4)) / (a / (margin * margin) + b);
            if (count >= 0 && log(height * hat) <= count * log(mean) - mean - lgamma(count + 1)) return count;
        }
    }

    __device__ double draw(Index kind, double a, double b) {
        if (kind == NORMAL) return a + b * normal();
        if (kind == EXPONENTIAL) return -log(unit()) / a;
        if (kind == GAMMA) return gamma(a) * b;
        if (kind == NEGATIVE_BINOMIAL) return poisson(gamma(a) * (1 - b) / b);
        if (kind != UNIFORM_REAL) return poisson(kind == OVERDISPERSED && is_finite(1 / b) ? gamma(1 / b) * b * a : a);
        const double share = unit();
        return (a - a * share) + b * share;
    }
};
