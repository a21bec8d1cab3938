// The optimizers' rules on rows. Cython cannot make a loop for each of many structures.
#pragma once
#include <math.h>

#include "lines.h"

BEGIN_INLINED

#define ON_DEVICE
#include "update_math.h"

// `arrays` are the weight and the states. Row i of `grad` and of `noise` belongs to their row `ids[i]`, or with no
// `ids` to row i. Only the rules that have noise read that.
template <class T> struct UpdateRows {
    T *arrays[rules::MOST_ARRAYS];
    const T *grad, *noise, *ready;
    const int64_t *ids;
    int64_t count, width;
};

// Rows are asked for this many cache lines ahead.
constexpr int64_t LINES_AHEAD = 32;

static inline void prefetch_row(const void *row, int64_t size) {
    for (int64_t at = 0; at < size - 1 && at < 64 * LINES_AHEAD; at += 64) __builtin_prefetch((const char *)row + at);
    __builtin_prefetch((const char *)row + size - 1);
}

static inline void prepare_rule(int number, const double *given, const double *norms, double *ready) {
    rules::with_rule(number, [&](auto rule) {
        static_assert(rule.READY <= rules::MOST_READY && rule.NORMS <= rules::MOST_NORMS);
        rule.prepare(given, norms, ready);
    });
}

template <class Rule, class T> struct RuleLoops {
    // The arrays that have the shape of the weight.
    static constexpr int FULL = Rule::ARRAYS - Rule::PER_ROW;
    UpdateRows<T> rows;
    T ready[Rule::READY];

    RuleLoops(const UpdateRows<T> &given) : rows(given) {
        FULLY_UNROLLED for (int i = 0; i < Rule::READY; i++) ready[i] = given.ready[i];
    }

    // Call `visit` with each row's number, and the positions of its first value in the arrays and in the gradient.
    template <class Visit> void each_row(int64_t width, const Visit &visit) const {
        const int64_t ahead = rules::at_least<int64_t>(LINES_AHEAD * 64 / rules::at_least<int64_t>(width * sizeof(T), 64), 2);
        for (int64_t i = 0; i < rows.count; i++) {
            if (rows.ids) {
                const int64_t coming = rows.ids[rules::at_most(i + ahead, rows.count - 1)];
                FULLY_UNROLLED for (int k = 0; k < Rule::ARRAYS; k++) {
                    if (k < FULL && width > 1) prefetch_row(rows.arrays[k] + coming * width, width * sizeof(T));
                    else __builtin_prefetch(rows.arrays[k] + coming);
                }
            }
            const int64_t row = rows.ids ? rows.ids[i] : i;
            visit(row, row * width, i * width);
        }
    }

    double sum_of_squares(int which, int64_t first, int64_t from, int64_t width) const {
        return summed<T>(width, [&](int64_t at) {
            T values[Rule::ARRAYS] = {}, measured[rules::MOST_NORMS];
            FULLY_UNROLLED for (int k = 0; k < FULL; k++) values[k] = rows.arrays[k][first + at];
            Rule::measure(values, rows.grad[from + at], ready, measured);
            return measured[which] * measured[which];
        });
    }

    void measure(double *squares) const {
        each_row(rows.width, [&](int64_t, int64_t first, int64_t from) {
            FULLY_UNROLLED for (int i = 0; i < Rule::NORMS; i++) {
                squares[i] += sum_of_squares(i, first, from, rows.width);
            }
        });
    }

    void step(int64_t width) const {
        const T share = T(1) / width;
        each_row(width, [&](int64_t row, int64_t first, int64_t from) {
            T of_row = 0;
            if constexpr (Rule::PER_ROW) {
                of_row = rows.arrays[FULL][row] += share * T(sum_of_squares(0, first, from, width));
            }
            INDEPENDENT for (int64_t at = 0; at < width; at++) {
                T values[Rule::ARRAYS];
                FULLY_UNROLLED for (int k = 0; k < Rule::ARRAYS; k++) {
                    values[k] = k < FULL ? rows.arrays[k][first + at] : of_row;
                }
                Rule::step(values, rows.grad[from + at], rows.noise[from + at], ready);
                FULLY_UNROLLED for (int k = 0; k < FULL; k++) rows.arrays[k][first + at] = values[k];
            }
        });
    }
};

// Take a step, or with `squares` add the rows' part of each squared norm.
template <class T> static inline void apply_rule(int number, const UpdateRows<T> &rows, double *squares) {
    rules::with_rule(number, [&](auto rule) {
        const RuleLoops<decltype(rule), T> loops(rows);
        if (rule.NORMS && squares) loops.measure(squares);
        else if (sizeof(T) == 4 && rows.width == 1) loops.step(1);
        else loops.step(rows.width);
    });
}

END_INLINED
