// The derivatives of digamma, from Hurwitz's zeta function.

// Return the sum of (x + k) ** -power over k = 0, 1, ..., for x >= 0: some terms, and Euler and Maclaurin's rest.
__device__ inline double zeta(double power, double x) {
    const double bernoulli[] = {1.0 / 6, -1.0 / 30, 1.0 / 42, -1.0 / 30, 5.0 / 66, -691.0 / 2730, 7.0 / 6};
    double total = 0;
    for (int k = 0; k < 16; ++k, ++x) total += pow(x, -power);
    total += pow(x, 1 - power) / (power - 1) + pow(x, -power) / 2;
    double term = power * pow(x, -power - 1) / 2;
#pragma unroll
    for (int k = 1; k <= 7; ++k) {
        total += bernoulli[k - 1] * term;
        term *= (power + 2 * k - 1) * (power + 2 * k) / ((2 * k + 1) * (2 * k + 2) * x * x);
    }
    return total;
}

KERNEL polygamma(Index order, Index count, Values data, Values out) {
    const double power = order + 1, sign = order % 2 ? 1 : -1;
    FOR_EACH(at, count) {
        const double x = data.get<double>(at), rest = x - floor(x);
        double total = zeta(power, x > 0 ? x : rest);
        // The terms below zero are those from 1 - rest up to -x, mirrored. A whole x is a pole already.
        if (x < 0 && rest != 0) total += sign * (zeta(power, 1 - rest) - zeta(power, 1 - x));
        out.set(at, sign * tgamma(power) * total);
    }
}
