// One step of a recurrent layer in T, after or before its product with the recurrent weight.
// A thread has one unit of one sequence, and the states change in place.

// In the order of `GATES`.
enum { RELU, TANH, LSTM, GRU };

// All arrays are those of this step. `kept` is as `kept_width` describes it.
struct Step {
    Index mode, batch, hidden, sums_width, kept_width;
    Values active;  // With no data, there is no padding.
    T *state, *cell, *previous, *kept;

    __device__ bool is_padding(Index row) const { return active.data && !active.get<float>(row); }
};

__device__ inline T logistic(T x) { return 1 / (1 + exp(-x)); }

KERNEL advance(UNIFORM Step s, const T* sums, const T* product, const T* bias, T* out) {
    const Index n = s.hidden;
    FOR_EACH(item, s.batch * n) {
        const Index row = item / n, unit = item % n, first = row * s.sums_width + unit;
        const auto recalled = [&](int gate) { return product[first + gate * n] + bias[unit + gate * n]; };
        const auto total = [&](int gate) { return sums[first + gate * n] + recalled(gate); };
        const bool is_padding = s.is_padding(row);
        const T before = s.state[item];
        T kept[5] = {}, state;
        if (is_padding) {
            state = 0;
        } else if (s.mode == LSTM) {
            kept[0] = logistic(total(0));
            kept[1] = logistic(total(1));
            kept[2] = tanh(total(2));
            kept[3] = logistic(total(3));
            kept[4] = s.cell[item];
            state = kept[3] * tanh(s.cell[item] = kept[1] * kept[4] + kept[0] * kept[2]);
        } else if (s.mode == GRU) {
            kept[0] = logistic(total(0));
            kept[1] = logistic(total(1));
            kept[3] = recalled(2);
            kept[2] = tanh(sums[first + 2 * n] + kept[0] * kept[3]);
            state = kept[2] + kept[1] * (before - kept[2]);
        } else {
            state = kept[0] = s.mode == TANH ? tanh(total(0)) : total(0) < 0 ? 0 : total(0);
        }
        out[item] = state;
        if (!is_padding) s.state[item] = state;
        if (!s.kept) continue;
        s.previous[item] = before;
#pragma unroll
        for (int part = 0; part < 5; ++part) {
            if (part * n < s.kept_width) s.kept[row * s.kept_width + part * n + unit] = kept[part];
        }
    }
}

// The states are gradients here. That of the hidden state is left with what does not pass through the weight, and
// gets the rest as the next step's `product`. `recalled` is for the gradient of a GRU's recurrent sums.
KERNEL retreat(UNIFORM Step s, const T* grad, const T* product, T* sums, T* recalled) {
    const Index n = s.hidden;
    FOR_EACH(item, s.batch * n) {
        const Index row = item / n, unit = item % n, first = row * s.sums_width + unit;
        const T* kept = s.kept + row * s.kept_width + unit;
        const T carried = s.state[item] + product[item], arriving = carried + grad[item];
        T gates[4] = {}, direct = 0, through_reset = 0;
        if (s.is_padding(row)) {
            direct = carried;
        } else if (s.mode == LSTM) {
            const T let_in = kept[0], forget = kept[n], candidate = kept[2 * n], let_out = kept[3 * n];
            const T earlier = kept[4 * n], squashed = tanh(forget * earlier + let_in * candidate);
            const T cell = s.cell[item] + arriving * let_out * (1 - squashed * squashed);
            gates[0] = cell * candidate * let_in * (1 - let_in);
            gates[1] = cell * earlier * forget * (1 - forget);
            gates[2] = cell * let_in * (1 - candidate * candidate);
            gates[3] = arriving * squashed * let_out * (1 - let_out);
            s.cell[item] = cell * forget;
        } else if (s.mode == GRU) {
            const T reset = kept[0], update = kept[n], candidate = kept[2 * n];
            gates[2] = arriving * (1 - update) * (1 - candidate * candidate);
            through_reset = gates[2] * reset;
            direct = arriving * update;
            gates[0] = through_reset * kept[3 * n] * (1 - reset);
            gates[1] = direct * (s.previous[item] - candidate) * (1 - update);
        } else {
            gates[0] = arriving * (s.mode == TANH ? 1 - kept[0] * kept[0] : kept[0] > 0);
        }
        s.state[item] = direct;
#pragma unroll
        for (int gate = 0; gate < 4; ++gate) {
            if (gate * n >= s.sums_width) break;
            sums[first + gate * n] = gates[gate];
            if (s.mode == GRU) recalled[first + gate * n] = gate == 2 ? through_reset : gates[gate];
        }
    }
}
