// What formulas are made of: `f_name` is the primitive `name`. A WHOLE or ANY one can compute in integers.

#define ANY template <typename A> __device__ inline A
#define REAL template <typename A> __device__ inline A
#define WHOLE __device__ inline Index

ANY f_add(A a, A b) { return a + b; }
ANY f_subtract(A a, A b) { return a - b; }
ANY f_multiply(A a, A b) { return a * b; }
ANY f_maximum(A a, A b) { return a > b || a != a ? a : b; }
ANY f_minimum(A a, A b) { return a < b || a != a ? a : b; }
ANY f_equal(A a, A b) { return a == b; }
ANY f_not_equal(A a, A b) { return a != b; }
ANY f_greater(A a, A b) { return a > b; }
ANY f_greater_equal(A a, A b) { return a >= b; }
ANY f_less(A a, A b) { return a < b; }
ANY f_less_equal(A a, A b) { return a <= b; }
ANY f_and(A a, A b) { return a != 0 && b != 0; }
ANY f_or(A a, A b) { return a != 0 || b != 0; }
ANY f_xor(A a, A b) { return (a != 0) != (b != 0); }
ANY f_where(A condition, A a, A b) { return condition != 0 ? a : b; }
ANY f_negative(A a) { return -a; }
ANY f_abs(A a) { return a <= 0 ? 0 - a : a; }
ANY f_sign(A a) { return a > 0 ? 1 : a < 0 ? -1 : a; }
ANY f_relu(A a) { return a < 0 ? 0 : a; }

REAL f_divide(A a, A b, bool&) { return a / b; }
WHOLE f_divide(Index a, Index b, bool& divided_by_zero) {
    divided_by_zero |= b == 0;
    return b == 0 ? 0 : b == -1 ? (Index)(0 - (Word)a) : a / b;
}

// The result takes the divisor's sign, and as in MXNet x % 0 is 0.
ANY with_sign_of(A rest, A divisor) { return rest != 0 && (rest < 0) != (divisor < 0) ? rest + divisor : rest; }
REAL f_modulo(A a, A b) { return with_sign_of<A>(b != 0 ? fmod(a, b) : 0, b); }
WHOLE f_modulo(Index a, Index b) { return with_sign_of<Index>(b == 0 || b == -1 ? 0 : a % b, b); }

REAL f_power(A a, A b) { return pow(a, b); }
WHOLE f_power(Index base, Index exponent) {
    if (exponent < 0 && base != 1 && base != -1) return 0;
    Word result = 1, factor = base;
    for (; exponent; exponent /= 2, factor *= factor) {
        if (exponent % 2) result *= factor;
    }
    return result;
}

REAL f_floor(A a) { return floor(a); }
REAL f_ceil(A a) { return ceil(a); }
REAL f_trunc(A a) { return trunc(a); }
REAL f_round(A a) { return round(a); }
REAL f_rint(A a) { return a - floor(a) <= (A)0.5 ? floor(a) : ceil(a); }
WHOLE f_floor(Index a) { return a; }
WHOLE f_ceil(Index a) { return a; }
WHOLE f_trunc(Index a) { return a; }
WHOLE f_round(Index a) { return a; }
WHOLE f_rint(Index a) { return a; }

REAL f_sqrt(A a) { return sqrt(a); }
REAL f_cbrt(A a) { return cbrt(a); }
REAL f_hypot(A a, A b) { return hypot(a, b); }
REAL f_copysign(A a, A b) { return copysign(a, b); }
REAL f_exp(A a) { return exp(a); }
REAL f_expm1(A a) { return expm1(a); }
REAL f_log(A a) { return log(a); }
REAL f_log2(A a) { return log2(a); }
REAL f_log10(A a) { return log10(a); }
REAL f_log1p(A a) { return log1p(a); }
REAL f_erf(A a) { return erf(a); }
REAL f_sin(A a) { return sin(a); }
REAL f_cos(A a) { return cos(a); }
REAL f_tan(A a) { return tan(a); }
REAL f_arcsin(A a) { return asin(a); }
REAL f_arccos(A a) { return acos(a); }
REAL f_arctan(A a) { return atan(a); }
REAL f_sinh(A a) { return sinh(a); }
REAL f_cosh(A a) { return cosh(a); }
REAL f_tanh(A a) { return tanh(a); }
REAL f_arcsinh(A a) { return asinh(a); }
REAL f_arccosh(A a) { return acosh(a); }
REAL f_arctanh(A a) { return atanh(a); }
