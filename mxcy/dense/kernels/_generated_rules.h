// Written by `make generate` from mxcy/ops/update_rules.py. Do not edit.

namespace rules {

struct sgd {  // Given: lr, rescale_grad, clip_gradient, wd.
    static constexpr int ARRAYS = 1, READY = 5, NORMS = 0, PER_ROW = 0;
    template <class T> ON_DEVICE static void prepare(const T* given, const T* norms, T* ready) {
        const T x1 = (T(T(0) > given[2]) != 0 ? T(UNLIMITED) : given[2]);
        ready[0] = given[1];
        ready[1] = (-x1);
        ready[2] = x1;
        ready[3] = given[3];
        ready[4] = given[0];
    }
    template <class T> ON_DEVICE static void measure(const T* values, T grad, const T* ready, T* measured) {
    }
    template <class T> ON_DEVICE static void step(T* values, T grad, T noise, const T* ready) {
        [[maybe_unused]] const T weight = values[0];
        values[0] = (weight - (ready[4] * (at_most(at_least((grad * ready[0]), ready[1]), ready[2]) + (ready[3] * weight))));
    }
};

struct sgd_momentum {  // Given: lr, rescale_grad, clip_gradient, wd, momentum.
    static constexpr int ARRAYS = 2, READY = 6, NORMS = 0, PER_ROW = 0;
    template <class T> ON_DEVICE static void prepare(const T* given, const T* norms, T* ready) {
        const T x1 = (T(T(0) > given[2]) != 0 ? T(UNLIMITED) : given[2]);
        ready[0] = given[4];
        ready[1] = given[1];
        ready[2] = (-x1);
        ready[3] = x1;
        ready[4] = given[3];
        ready[5] = given[0];
    }
    template <class T> ON_DEVICE static void measure(const T* values, T grad, const T* ready, T* measured) {
    }
    template <class T> ON_DEVICE static void step(T* values, T grad, T noise, const T* ready) {
        [[maybe_unused]] const T weight = values[0], mom = values[1];
        const T x7 = ((ready[0] * mom) - (ready[5] * (at_most(at_least((grad * ready[1]), ready[2]), ready[3]) + (ready[4] * weight))));
        values[0] = (weight + x7);
        values[1] = x7;
    }
};

struct nag {  // Given: momentum, lr, rescale_grad, clip_gradient, wd.
    static constexpr int ARRAYS = 2, READY = 10, NORMS = 0, PER_ROW = 0;
    template <class T> ON_DEVICE static void prepare(const T* given, const T* norms, T* ready) {
        const T x2 = (T(T(0) > given[3]) != 0 ? T(UNLIMITED) : given[3]);
        const T x6 = (T(T(0) > given[3]) != 0 ? T(UNLIMITED) : given[3]);
        ready[0] = (given[0] * given[0]);
        ready[1] = given[2];
        ready[2] = (-x2);
        ready[3] = x2;
        ready[4] = given[4];
        ready[5] = given[1];
        ready[6] = (T(1) + given[0]);
        ready[7] = given[0];
        ready[8] = (-x6);
        ready[9] = x6;
    }
    template <class T> ON_DEVICE static void measure(const T* values, T grad, const T* ready, T* measured) {
    }
    template <class T> ON_DEVICE static void step(T* values, T grad, T noise, const T* ready) {
        [[maybe_unused]] const T weight = values[0], mom = values[1];
        const T x9 = ((weight + (ready[0] * mom)) - (ready[6] * (ready[5] * (at_most(at_least((grad * ready[1]), ready[2]), ready[3]) + (ready[4] * weight)))));
        values[0] = x9;
        values[1] = ((ready[7] * mom) - (ready[5] * (at_most(at_least((grad * ready[1]), ready[8]), ready[9]) + (ready[4] * x9))));
    }
};

struct sign_sgd {  // Given: lr, wd.
    static constexpr int ARRAYS = 1, READY = 2, NORMS = 0, PER_ROW = 0;
    template <class T> ON_DEVICE static void prepare(const T* given, const T* norms, T* ready) {
        ready[0] = (T(1) - (given[0] * given[1]));
        ready[1] = given[0];
    }
    template <class T> ON_DEVICE static void measure(const T* values, T grad, const T* ready, T* measured) {
    }
    template <class T> ON_DEVICE static void step(T* values, T grad, T noise, const T* ready) {
        [[maybe_unused]] const T weight = values[0];
        values[0] = ((ready[0] * weight) - (ready[1] * sign(grad)));
    }
};

struct signum {  // Given: rescale_grad, clip_gradient, wd, momentum, lr, wd_lh.
    static constexpr int ARRAYS = 2, READY = 8, NORMS = 0, PER_ROW = 0;
    template <class T> ON_DEVICE static void prepare(const T* given, const T* norms, T* ready) {
        const T x3 = (T(T(0) > given[1]) != 0 ? T(UNLIMITED) : given[1]);
        ready[0] = (T(1) - (given[4] * given[5]));
        ready[1] = given[3];
        ready[2] = given[0];
        ready[3] = (-x3);
        ready[4] = x3;
        ready[5] = given[2];
        ready[6] = (T(1) - given[3]);
        ready[7] = given[4];
    }
    template <class T> ON_DEVICE static void measure(const T* values, T grad, const T* ready, T* measured) {
    }
    template <class T> ON_DEVICE static void step(T* values, T grad, T noise, const T* ready) {
        [[maybe_unused]] const T weight = values[0], mom = values[1];
        const T x9 = ((ready[1] * mom) + (ready[6] * (-(at_most(at_least((grad * ready[2]), ready[3]), ready[4]) + (ready[5] * weight)))));
        values[0] = ((ready[0] * weight) + (ready[7] * sign(x9)));
        values[1] = x9;
    }
};

struct dcasgd {  // Given: rescale_grad, clip_gradient, lr, wd, lamda.
    static constexpr int ARRAYS = 2, READY = 6, NORMS = 0, PER_ROW = 0;
    template <class T> ON_DEVICE static void prepare(const T* given, const T* norms, T* ready) {
        const T x1 = (T(T(0) > given[1]) != 0 ? T(UNLIMITED) : given[1]);
        ready[0] = given[0];
        ready[1] = (-x1);
        ready[2] = x1;
        ready[3] = given[3];
        ready[4] = given[4];
        ready[5] = given[2];
    }
    template <class T> ON_DEVICE static void measure(const T* values, T grad, const T* ready, T* measured) {
    }
    template <class T> ON_DEVICE static void step(T* values, T grad, T noise, const T* ready) {
        [[maybe_unused]] const T weight = values[0], previous = values[1];
        const T x2 = at_most(at_least((grad * ready[0]), ready[1]), ready[2]);
        values[0] = (weight - (ready[5] * ((x2 + (ready[3] * weight)) + (((ready[4] * x2) * x2) * (weight - previous)))));
        values[1] = weight;
    }
};

struct dcasgd_momentum {  // Given: rescale_grad, clip_gradient, lr, wd, lamda, momentum.
    static constexpr int ARRAYS = 3, READY = 7, NORMS = 0, PER_ROW = 0;
    template <class T> ON_DEVICE static void prepare(const T* given, const T* norms, T* ready) {
        const T x1 = (T(T(0) > given[1]) != 0 ? T(UNLIMITED) : given[1]);
        ready[0] = given[5];
        ready[1] = given[0];
        ready[2] = (-x1);
        ready[3] = x1;
        ready[4] = given[3];
        ready[5] = given[4];
        ready[6] = given[2];
    }
    template <class T> ON_DEVICE static void measure(const T* values, T grad, const T* ready, T* measured) {
    }
    template <class T> ON_DEVICE static void step(T* values, T grad, T noise, const T* ready) {
        [[maybe_unused]] const T weight = values[0], mom = values[1], previous = values[2];
        const T x3 = at_most(at_least((grad * ready[1]), ready[2]), ready[3]);
        const T x12 = ((ready[0] * mom) - (ready[6] * ((x3 + (ready[4] * weight)) + (((ready[5] * x3) * x3) * (weight - previous)))));
        values[0] = (weight + x12);
        values[1] = x12;
        values[2] = weight;
    }
};

struct sgld {  // Given: lr, rescale_grad, clip_gradient, wd.
    static constexpr int ARRAYS = 1, READY = 6, NORMS = 0, PER_ROW = 0;
    template <class T> ON_DEVICE static void prepare(const T* given, const T* norms, T* ready) {
        const T x1 = (T(T(0) > given[2]) != 0 ? T(UNLIMITED) : given[2]);
        ready[0] = given[1];
        ready[1] = (-x1);
        ready[2] = x1;
        ready[3] = given[3];
        ready[4] = given[0];
        ready[5] = sqrt(given[0]);
    }
    template <class T> ON_DEVICE static void measure(const T* values, T grad, const T* ready, T* measured) {
    }
    template <class T> ON_DEVICE static void step(T* values, T grad, T noise, const T* ready) {
        [[maybe_unused]] const T weight = values[0];
        values[0] = ((weight - ((ready[4] * (at_most(at_least((grad * ready[0]), ready[1]), ready[2]) + (ready[3] * weight))) * T(0.5))) + (ready[5] * noise));
    }
};

struct adagrad {  // Given: rescale_grad, clip_gradient, lr, epsilon, wd.
    static constexpr int ARRAYS = 2, READY = 6, NORMS = 0, PER_ROW = 0;
    template <class T> ON_DEVICE static void prepare(const T* given, const T* norms, T* ready) {
        const T x1 = (T(T(0) > given[1]) != 0 ? T(UNLIMITED) : given[1]);
        ready[0] = given[0];
        ready[1] = (-x1);
        ready[2] = x1;
        ready[3] = given[3];
        ready[4] = given[4];
        ready[5] = given[2];
    }
    template <class T> ON_DEVICE static void measure(const T* values, T grad, const T* ready, T* measured) {
    }
    template <class T> ON_DEVICE static void step(T* values, T grad, T noise, const T* ready) {
        [[maybe_unused]] const T weight = values[0], history = values[1];
        const T x2 = at_most(at_least((grad * ready[0]), ready[1]), ready[2]);
        const T x4 = (history + (x2 * x2));
        values[0] = (weight - (ready[5] * ((x2 / sqrt((x4 + ready[3]))) + (ready[4] * weight))));
        values[1] = x4;
    }
};

struct group_adagrad {  // Given: rescale_grad, clip_gradient, lr, epsilon, wd.
    static constexpr int ARRAYS = 2, READY = 6, NORMS = 0, PER_ROW = 1;
    template <class T> ON_DEVICE static void prepare(const T* given, const T* norms, T* ready) {
        const T x1 = (T(T(0) > given[1]) != 0 ? T(UNLIMITED) : given[1]);
        ready[0] = given[0];
        ready[1] = (-x1);
        ready[2] = x1;
        ready[3] = given[3];
        ready[4] = given[2];
        ready[5] = (given[2] * given[4]);
    }
    template <class T> ON_DEVICE static void measure(const T* values, T grad, const T* ready, T* measured) {
        [[maybe_unused]] const T weight = values[0], history = values[1];
        measured[0] = at_most(at_least((grad * ready[0]), ready[1]), ready[2]);
    }
    template <class T> ON_DEVICE static void step(T* values, T grad, T noise, const T* ready) {
        [[maybe_unused]] const T weight = values[0], history = values[1];
        values[0] = (weight - (((ready[4] / sqrt((history + ready[3]))) * at_most(at_least((grad * ready[0]), ready[1]), ready[2])) + (ready[5] * weight)));
        values[1] = history;
    }
};

struct adadelta {  // Given: rescale_grad, clip_gradient, rho, epsilon, wd.
    static constexpr int ARRAYS = 3, READY = 8, NORMS = 0, PER_ROW = 0;
    template <class T> ON_DEVICE static void prepare(const T* given, const T* norms, T* ready) {
        const T x1 = (T(T(0) > given[1]) != 0 ? T(UNLIMITED) : given[1]);
        ready[0] = given[3];
        ready[1] = given[2];
        ready[2] = given[0];
        ready[3] = (-x1);
        ready[4] = x1;
        ready[5] = (T(1) - given[2]);
        ready[6] = given[4];
        ready[7] = (T(1) - given[2]);
    }
    template <class T> ON_DEVICE static void measure(const T* values, T grad, const T* ready, T* measured) {
    }
    template <class T> ON_DEVICE static void step(T* values, T grad, T noise, const T* ready) {
        [[maybe_unused]] const T weight = values[0], grads = values[1], deltas = values[2];
        const T x4 = at_most(at_least((grad * ready[2]), ready[3]), ready[4]);
        const T x7 = ((ready[1] * grads) + (ready[5] * (x4 * x4)));
        const T x11 = (sqrt(((deltas + ready[0]) / (x7 + ready[0]))) * x4);
        values[0] = (weight - (x11 + (ready[6] * weight)));
        values[1] = x7;
        values[2] = ((ready[1] * deltas) + (ready[7] * (x11 * x11)));
    }
};

struct rmsprop {  // Given: rescale_grad, wd, clip_gradient, gamma1, lr, epsilon, clip_weights.
    static constexpr int ARRAYS = 2, READY = 10, NORMS = 0, PER_ROW = 0;
    template <class T> ON_DEVICE static void prepare(const T* given, const T* norms, T* ready) {
        const T x1 = (T(T(0) > given[2]) != 0 ? T(UNLIMITED) : given[2]);
        const T x5 = (T(T(0) > given[6]) != 0 ? T(UNLIMITED) : given[6]);
        ready[0] = given[0];
        ready[1] = given[1];
        ready[2] = (-x1);
        ready[3] = x1;
        ready[4] = given[4];
        ready[5] = given[3];
        ready[6] = (T(1) - given[3]);
        ready[7] = given[5];
        ready[8] = (-x5);
        ready[9] = x5;
    }
    template <class T> ON_DEVICE static void measure(const T* values, T grad, const T* ready, T* measured) {
    }
    template <class T> ON_DEVICE static void step(T* values, T grad, T noise, const T* ready) {
        [[maybe_unused]] const T weight = values[0], n = values[1];
        const T x4 = at_most(at_least(((grad * ready[0]) + (ready[1] * weight)), ready[2]), ready[3]);
        const T x9 = ((ready[5] * n) + (ready[6] * (x4 * x4)));
        values[0] = at_most(at_least((weight - ((ready[4] * x4) / sqrt((x9 + ready[7])))), ready[8]), ready[9]);
        values[1] = x9;
    }
};

struct centered_rmsprop {  // Given: rescale_grad, wd, clip_gradient, gamma1, gamma2, lr, epsilon, clip_weights.
    static constexpr int ARRAYS = 4, READY = 12, NORMS = 0, PER_ROW = 0;
    template <class T> ON_DEVICE static void prepare(const T* given, const T* norms, T* ready) {
        const T x1 = (T(T(0) > given[2]) != 0 ? T(UNLIMITED) : given[2]);
        const T x6 = (T(T(0) > given[7]) != 0 ? T(UNLIMITED) : given[7]);
        ready[0] = given[4];
        ready[1] = given[0];
        ready[2] = given[1];
        ready[3] = (-x1);
        ready[4] = x1;
        ready[5] = given[5];
        ready[6] = given[3];
        ready[7] = (T(1) - given[3]);
        ready[8] = (T(1) - given[3]);
        ready[9] = given[6];
        ready[10] = (-x6);
        ready[11] = x6;
    }
    template <class T> ON_DEVICE static void measure(const T* values, T grad, const T* ready, T* measured) {
    }
    template <class T> ON_DEVICE static void step(T* values, T grad, T noise, const T* ready) {
        [[maybe_unused]] const T weight = values[0], n = values[1], mean = values[2], delta = values[3];
        const T x5 = at_most(at_least(((grad * ready[1]) + (ready[2] * weight)), ready[3]), ready[4]);
        const T x10 = ((ready[6] * n) + (ready[7] * (x5 * x5)));
        const T x13 = ((ready[6] * mean) + (ready[8] * x5));
        const T x20 = ((ready[0] * delta) - ((ready[5] * x5) / sqrt((at_least((x10 - (x13 * x13)), T(0)) + ready[9]))));
        values[0] = at_most(at_least((weight + x20), ready[10]), ready[11]);
        values[1] = x10;
        values[2] = x13;
        values[3] = x20;
    }
};

struct ftrl {  // Given: rescale_grad, clip_gradient, lr, lamda1, beta, wd.
    static constexpr int ARRAYS = 3, READY = 8, NORMS = 0, PER_ROW = 0;
    template <class T> ON_DEVICE static void prepare(const T* given, const T* norms, T* ready) {
        const T x1 = (T(T(0) > given[1]) != 0 ? T(UNLIMITED) : given[1]);
        ready[0] = given[0];
        ready[1] = (-x1);
        ready[2] = x1;
        ready[3] = given[2];
        ready[4] = (-given[3]);
        ready[5] = given[3];
        ready[6] = given[4];
        ready[7] = given[5];
    }
    template <class T> ON_DEVICE static void measure(const T* values, T grad, const T* ready, T* measured) {
    }
    template <class T> ON_DEVICE static void step(T* values, T grad, T noise, const T* ready) {
        [[maybe_unused]] const T weight = values[0], z = values[1], n = values[2];
        const T x2 = at_most(at_least((grad * ready[0]), ready[1]), ready[2]);
        const T x5 = (n + (x2 * x2));
        const T x6 = sqrt(x5);
        const T x11 = ((z + x2) - (((x6 - sqrt(n)) * weight) / ready[3]));
        const T x14 = (at_most(at_least(x11, ready[4]), ready[5]) - x11);
        values[0] = (x14 != 0 ? (x14 / (((ready[6] + x6) / ready[3]) + ready[7])) : T(0));
        values[1] = x11;
        values[2] = x5;
    }
};

struct ftml {  // Given: rescale_grad, wd, clip_grad, beta2, t, epsilon, beta1, lr.
    static constexpr int ARRAYS = 4, READY = 11, NORMS = 0, PER_ROW = 0;
    template <class T> ON_DEVICE static void prepare(const T* given, const T* norms, T* ready) {
        const T x1 = (T(T(0) > given[2]) != 0 ? T(UNLIMITED) : given[2]);
        ready[0] = given[6];
        ready[1] = given[0];
        ready[2] = given[1];
        ready[3] = (-x1);
        ready[4] = x1;
        ready[5] = (T(1) - given[6]);
        ready[6] = given[3];
        ready[7] = (T(1) - given[3]);
        ready[8] = (T(1) - pow(given[3], given[4]));
        ready[9] = given[5];
        ready[10] = ((T(1) - pow(given[6], given[4])) / given[7]);
    }
    template <class T> ON_DEVICE static void measure(const T* values, T grad, const T* ready, T* measured) {
    }
    template <class T> ON_DEVICE static void step(T* values, T grad, T noise, const T* ready) {
        [[maybe_unused]] const T weight = values[0], d = values[1], v = values[2], z = values[3];
        const T x5 = at_most(at_least(((grad * ready[1]) + (ready[2] * weight)), ready[3]), ready[4]);
        const T x11 = ((ready[6] * v) + (ready[7] * (x5 * x5)));
        const T x15 = ((sqrt((x11 / ready[8])) + ready[9]) * ready[10]);
        const T x19 = (((ready[0] * z) + (ready[5] * x5)) - ((x15 - (ready[0] * d)) * weight));
        values[0] = ((-x19) / x15);
        values[1] = x15;
        values[2] = x11;
        values[3] = x19;
    }
};

struct adam {  // Given: rescale_grad, wd, clip_gradient, beta1, beta2, lr, epsilon.
    static constexpr int ARRAYS = 3, READY = 10, NORMS = 0, PER_ROW = 0;
    template <class T> ON_DEVICE static void prepare(const T* given, const T* norms, T* ready) {
        const T x1 = (T(T(0) > given[2]) != 0 ? T(UNLIMITED) : given[2]);
        ready[0] = given[3];
        ready[1] = given[0];
        ready[2] = given[1];
        ready[3] = (-x1);
        ready[4] = x1;
        ready[5] = (T(1) - given[3]);
        ready[6] = given[5];
        ready[7] = given[4];
        ready[8] = (T(1) - given[4]);
        ready[9] = given[6];
    }
    template <class T> ON_DEVICE static void measure(const T* values, T grad, const T* ready, T* measured) {
    }
    template <class T> ON_DEVICE static void step(T* values, T grad, T noise, const T* ready) {
        [[maybe_unused]] const T weight = values[0], mean = values[1], var = values[2];
        const T x5 = at_most(at_least(((grad * ready[1]) + (ready[2] * weight)), ready[3]), ready[4]);
        const T x7 = ((ready[0] * mean) + (ready[5] * x5));
        const T x12 = ((ready[7] * var) + (ready[8] * (x5 * x5)));
        values[0] = (weight - ((ready[6] * x7) / (sqrt(x12) + ready[9])));
        values[1] = x7;
        values[2] = x12;
    }
};

struct adamw {  // Given: rescale_grad, clip_gradient, beta1, beta2, eta, wd, lr, epsilon.
    static constexpr int ARRAYS = 3, READY = 10, NORMS = 0, PER_ROW = 0;
    template <class T> ON_DEVICE static void prepare(const T* given, const T* norms, T* ready) {
        const T x3 = (T(T(0) > given[1]) != 0 ? T(UNLIMITED) : given[1]);
        ready[0] = (T(1) - (given[4] * given[5]));
        ready[1] = given[2];
        ready[2] = given[0];
        ready[3] = (-x3);
        ready[4] = x3;
        ready[5] = (T(1) - given[2]);
        ready[6] = (given[4] * given[6]);
        ready[7] = given[3];
        ready[8] = (T(1) - given[3]);
        ready[9] = given[7];
    }
    template <class T> ON_DEVICE static void measure(const T* values, T grad, const T* ready, T* measured) {
    }
    template <class T> ON_DEVICE static void step(T* values, T grad, T noise, const T* ready) {
        [[maybe_unused]] const T weight = values[0], mean = values[1], var = values[2];
        const T x4 = at_most(at_least((grad * ready[2]), ready[3]), ready[4]);
        const T x6 = ((ready[1] * mean) + (ready[5] * x4));
        const T x11 = ((ready[7] * var) + (ready[8] * (x4 * x4)));
        values[0] = ((ready[0] * weight) - ((ready[6] * x6) / (sqrt(x11) + ready[9])));
        values[1] = x6;
        values[2] = x11;
    }
};

struct adamax {  // Given: rescale_grad, wd, clip_gradient, beta1, beta2, lr, t.
    static constexpr int ARRAYS = 3, READY = 8, NORMS = 0, PER_ROW = 0;
    template <class T> ON_DEVICE static void prepare(const T* given, const T* norms, T* ready) {
        const T x1 = (T(T(0) > given[2]) != 0 ? T(UNLIMITED) : given[2]);
        ready[0] = given[0];
        ready[1] = given[1];
        ready[2] = (-x1);
        ready[3] = x1;
        ready[4] = given[4];
        ready[5] = given[3];
        ready[6] = (T(1) - given[3]);
        ready[7] = (given[5] / (T(1) - pow(given[3], given[6])));
    }
    template <class T> ON_DEVICE static void measure(const T* values, T grad, const T* ready, T* measured) {
    }
    template <class T> ON_DEVICE static void step(T* values, T grad, T noise, const T* ready) {
        [[maybe_unused]] const T weight = values[0], mean = values[1], peak = values[2];
        const T x4 = at_most(at_least(((grad * ready[0]) + (ready[1] * weight)), ready[2]), ready[3]);
        const T x7 = at_least(fabs(x4), (ready[4] * peak));
        const T x10 = ((ready[5] * mean) + (ready[6] * x4));
        values[0] = (weight - (ready[7] * (x7 != 0 ? (x10 / x7) : T(0))));
        values[1] = x10;
        values[2] = x7;
    }
};

struct nadam {  // Given: rescale_grad, wd, clip_gradient, beta1, beta2, grad_share, mean_share, lr, t, epsilon.
    static constexpr int ARRAYS = 3, READY = 13, NORMS = 0, PER_ROW = 0;
    template <class T> ON_DEVICE static void prepare(const T* given, const T* norms, T* ready) {
        const T x1 = (T(T(0) > given[2]) != 0 ? T(UNLIMITED) : given[2]);
        ready[0] = given[0];
        ready[1] = given[1];
        ready[2] = (-x1);
        ready[3] = x1;
        ready[4] = given[5];
        ready[5] = given[3];
        ready[6] = (T(1) - given[3]);
        ready[7] = given[6];
        ready[8] = given[7];
        ready[9] = given[4];
        ready[10] = (T(1) - given[4]);
        ready[11] = (T(1) - pow(given[4], given[8]));
        ready[12] = given[9];
    }
    template <class T> ON_DEVICE static void measure(const T* values, T grad, const T* ready, T* measured) {
    }
    template <class T> ON_DEVICE static void step(T* values, T grad, T noise, const T* ready) {
        [[maybe_unused]] const T weight = values[0], mean = values[1], var = values[2];
        const T x4 = at_most(at_least(((grad * ready[0]) + (ready[1] * weight)), ready[2]), ready[3]);
        const T x8 = ((ready[5] * mean) + (ready[6] * x4));
        const T x15 = ((ready[9] * var) + (ready[10] * (x4 * x4)));
        values[0] = (weight - ((ready[8] * ((ready[4] * x4) + (ready[7] * x8))) / (sqrt((x15 / ready[11])) + ready[12])));
        values[1] = x8;
        values[2] = x15;
    }
};

struct lamb {  // Given: t, rescale_grad, clip_gradient, beta1, beta2, epsilon, wd, lower_bound, upper_bound, lr.
    static constexpr int ARRAYS = 3, READY = 12, NORMS = 2, PER_ROW = 0;
    template <class T> ON_DEVICE static void prepare(const T* given, const T* norms, T* ready) {
        const T x1 = (T(T(0) > given[2]) != 0 ? T(UNLIMITED) : given[2]);
        const T x11 = (T(T(0) > given[8]) != 0 ? T(UNLIMITED) : given[8]);
        const T x14 = at_most(at_least(at_least(norms[0], given[7]), (-x11)), x11);
        ready[0] = given[3];
        ready[1] = given[1];
        ready[2] = (-x1);
        ready[3] = x1;
        ready[4] = (T(1) - given[3]);
        ready[5] = (T(1) - pow(given[3], given[0]));
        ready[6] = given[4];
        ready[7] = (T(1) - given[4]);
        ready[8] = (T(1) - pow(given[4], given[0]));
        ready[9] = given[5];
        ready[10] = given[6];
        ready[11] = (given[9] * (T(x14 != 0 && norms[1] != 0) != 0 ? (x14 / norms[1]) : T(1)));
    }
    template <class T> ON_DEVICE static void measure(const T* values, T grad, const T* ready, T* measured) {
        [[maybe_unused]] const T weight = values[0], mean = values[1], var = values[2];
        const T x3 = at_most(at_least((grad * ready[1]), ready[2]), ready[3]);
        measured[0] = weight;
        measured[1] = (((((ready[0] * mean) + (ready[4] * x3)) / ready[5]) / (sqrt((((ready[6] * var) + (ready[7] * (x3 * x3))) / ready[8])) + ready[9])) + (ready[10] * weight));
    }
    template <class T> ON_DEVICE static void step(T* values, T grad, T noise, const T* ready) {
        [[maybe_unused]] const T weight = values[0], mean = values[1], var = values[2];
        const T x3 = at_most(at_least((grad * ready[1]), ready[2]), ready[3]);
        const T x5 = ((ready[0] * mean) + (ready[4] * x3));
        const T x10 = ((ready[6] * var) + (ready[7] * (x3 * x3)));
        values[0] = (weight - (ready[11] * (((x5 / ready[5]) / (sqrt((x10 / ready[8])) + ready[9])) + (ready[10] * weight))));
        values[1] = x5;
        values[2] = x10;
    }
};

struct lars {  // Given: rescale_grad, wd, eta, eps, lr, clip_gradient.
    static constexpr int ARRAYS = 1, READY = 6, NORMS = 2, PER_ROW = 0;
    template <class T> ON_DEVICE static void prepare(const T* given, const T* norms, T* ready) {
        const T x1 = (T(T(0) > given[5]) != 0 ? T(UNLIMITED) : given[5]);
        const T x5 = (norms[1] * fabs(given[0]));
        ready[0] = given[0];
        ready[1] = (-x1);
        ready[2] = x1;
        ready[3] = given[1];
        ready[4] = given[4];
        ready[5] = ((T(norms[0] > T(0)) * T(x5 > T(0))) != 0 ? ((given[2] * norms[0]) / ((x5 + (given[1] * norms[0])) + given[3])) : T(1));
    }
    template <class T> ON_DEVICE static void measure(const T* values, T grad, const T* ready, T* measured) {
        [[maybe_unused]] const T weight = values[0];
        measured[0] = weight;
        measured[1] = grad;
    }
    template <class T> ON_DEVICE static void step(T* values, T grad, T noise, const T* ready) {
        [[maybe_unused]] const T weight = values[0];
        values[0] = (weight - (ready[5] * (ready[4] * (at_most(at_least((grad * ready[0]), ready[1]), ready[2]) + (ready[3] * weight)))));
    }
};

struct lars_momentum {  // Given: rescale_grad, wd, eta, eps, lr, clip_gradient, momentum.
    static constexpr int ARRAYS = 2, READY = 7, NORMS = 2, PER_ROW = 0;
    template <class T> ON_DEVICE static void prepare(const T* given, const T* norms, T* ready) {
        const T x1 = (T(T(0) > given[5]) != 0 ? T(UNLIMITED) : given[5]);
        const T x5 = (norms[1] * fabs(given[0]));
        ready[0] = given[6];
        ready[1] = given[0];
        ready[2] = (-x1);
        ready[3] = x1;
        ready[4] = given[1];
        ready[5] = given[4];
        ready[6] = ((T(norms[0] > T(0)) * T(x5 > T(0))) != 0 ? ((given[2] * norms[0]) / ((x5 + (given[1] * norms[0])) + given[3])) : T(1));
    }
    template <class T> ON_DEVICE static void measure(const T* values, T grad, const T* ready, T* measured) {
        [[maybe_unused]] const T weight = values[0], mom = values[1];
        measured[0] = weight;
        measured[1] = grad;
    }
    template <class T> ON_DEVICE static void step(T* values, T grad, T noise, const T* ready) {
        [[maybe_unused]] const T weight = values[0], mom = values[1];
        const T x8 = ((ready[0] * mom) - (ready[6] * (ready[5] * (at_most(at_least((grad * ready[1]), ready[2]), ready[3]) + (ready[4] * weight)))));
        values[0] = (weight + x8);
        values[1] = x8;
    }
};

struct large_batch {  // Given: wd, lr, rescale_grad, clip_gradient.
    static constexpr int ARRAYS = 1, READY = 6, NORMS = 2, PER_ROW = 0;
    template <class T> ON_DEVICE static void prepare(const T* given, const T* norms, T* ready) {
        const T x1 = (T(T(0) > given[3]) != 0 ? T(UNLIMITED) : given[3]);
        ready[0] = given[2];
        ready[1] = (-x1);
        ready[2] = x1;
        ready[3] = given[0];
        ready[4] = given[1];
        ready[5] = at_most(at_least(sqrt(((norms[0] * norms[0]) / (((norms[1] * norms[1]) + ((given[0] * norms[0]) * norms[0])) + T(1e-18)))), T(0.01)), T(100));
    }
    template <class T> ON_DEVICE static void measure(const T* values, T grad, const T* ready, T* measured) {
        [[maybe_unused]] const T weight = values[0];
        measured[0] = weight;
        measured[1] = grad;
    }
    template <class T> ON_DEVICE static void step(T* values, T grad, T noise, const T* ready) {
        [[maybe_unused]] const T weight = values[0];
        values[0] = (weight - (ready[5] * (ready[4] * (at_most(at_least((grad * ready[0]), ready[1]), ready[2]) + (ready[3] * weight)))));
    }
};

struct large_batch_momentum {  // Given: wd, lr, rescale_grad, clip_gradient, momentum.
    static constexpr int ARRAYS = 2, READY = 7, NORMS = 2, PER_ROW = 0;
    template <class T> ON_DEVICE static void prepare(const T* given, const T* norms, T* ready) {
        const T x1 = (T(T(0) > given[3]) != 0 ? T(UNLIMITED) : given[3]);
        ready[0] = given[4];
        ready[1] = given[2];
        ready[2] = (-x1);
        ready[3] = x1;
        ready[4] = given[0];
        ready[5] = given[1];
        ready[6] = at_most(at_least(sqrt(((norms[0] * norms[0]) / (((norms[1] * norms[1]) + ((given[0] * norms[0]) * norms[0])) + T(1e-18)))), T(0.01)), T(100));
    }
    template <class T> ON_DEVICE static void measure(const T* values, T grad, const T* ready, T* measured) {
        [[maybe_unused]] const T weight = values[0], mom = values[1];
        measured[0] = weight;
        measured[1] = grad;
    }
    template <class T> ON_DEVICE static void step(T* values, T grad, T noise, const T* ready) {
        [[maybe_unused]] const T weight = values[0], mom = values[1];
        const T x8 = ((ready[0] * mom) - (ready[6] * (ready[5] * (at_most(at_least((grad * ready[1]), ready[2]), ready[3]) + (ready[4] * weight)))));
        values[0] = (weight + x8);
        values[1] = x8;
    }
};

template <class Use> ON_DEVICE inline void with_rule(int number, const Use& use) {
    switch (number) {
        case 0: return use(sgd());
        case 1: return use(sgd_momentum());
        case 2: return use(nag());
        case 3: return use(sign_sgd());
        case 4: return use(signum());
        case 5: return use(dcasgd());
        case 6: return use(dcasgd_momentum());
        case 7: return use(sgld());
        case 8: return use(adagrad());
        case 9: return use(group_adagrad());
        case 10: return use(adadelta());
        case 11: return use(rmsprop());
        case 12: return use(centered_rmsprop());
        case 13: return use(ftrl());
        case 14: return use(ftml());
        case 15: return use(adam());
        case 16: return use(adamw());
        case 17: return use(adamax());
        case 18: return use(nadam());
        case 19: return use(lamb());
        case 20: return use(lars());
        case 21: return use(lars_momentum());
        case 22: return use(large_batch());
        case 23: return use(large_batch_momentum());
    }
}

}  // namespace rules
