// nearest:  each row's two most similar marked columns. The lower `rank` wins a tie.
// coverage: for each row i, how many marked columns have weights[i] * s(i,k) > floors[i].
//
// Layout  `marks` are 0 for the marked columns and -inf for the rest. `places` lists the former,
//         rising, and after[j] counts those before the j-th strip. names, values: (2, n).
// Launch  a warp for STRIP rows, a lane an entry or a column. It reads each row's near list, and
//         then tries the marked columns in reach on the rows whose lists fell short.
// Equals  `nearest` and `coverage` of gpuap/backends/dense.py.

struct TopTwo {
    int first, runner_up;
    double best, second;
};

// Each lane brings a column k and s(i,k), or -inf. `saved` is in shared memory.
INLINE void rank_in(TopTwo& saved, const Offset* rank, int k, double s) {
    TopTwo two = saved;
    const auto beats = [&](int k, double s, int other, double value) {
        return s > value || (s == value && s > -INF && rank[k] < rank[other]);
    };
    while (const unsigned lanes = lanes_with(k != two.first && beats(k, s, two.runner_up, two.second))) {
        const int lane = first_lane(lanes), column = from_lane(k, lane);
        const double value = from_lane(s, lane);
        if (beats(column, value, two.first, two.best)) two = {column, two.first, value, two.best};
        else two.runner_up = column, two.second = value;
    }
    __syncwarp();
    if (LANE == 0) saved = two;
    __syncwarp();
}

extern "C" __global__ void WARP_BLOCKS(4)
nearest(const Field field, const Near near, const Bonuses marks, const Offset* places, int count, const Offset* after,
        const Offset* rank, int start, int stop, Offset* names, double* values) {
    __shared__ Batch batches[WARPS];
    __shared__ TopTwo all_twos[WARPS][STRIP];
    const int first = start + warp_index() * STRIP, present = min(STRIP, stop - first), i = first + LANE;
    if (present <= 0) return;
    TopTwo* twos = all_twos[WARP];
    if (LANE < STRIP) twos[LANE] = {-1, -1, -INF, -INF};
    __syncwarp();
    for (int r = 0; r < present; r++) {
        walk(near, first + r, [&](double s) { return s >= twos[r].second; }, [&](int k, double s) {
            rank_in(twos[r], rank, k, k >= 0 ? s + marks.of_column[k] : -INF);
        });
    }

    if (const unsigned lanes = lanes_with(LANE < present && near.tau[i] > -INF && near.tau[i] >= twos[LANE].second)) {
        Batch& batch = batches[WARP];
        const int size = gather(field, batch, lanes, i);
        const auto needed = [&](double limit) {
            bool reached = false;
            for (int r = 0; r < size; r++) reached |= limit >= twos[batch.rows[r] - first].second;
            return reached ? 0 : INF;
        };
        // Neighbours in the order are near in space, and so give floors to prune by.
        const int neighbour = after[warp_index()] + LANE - 16;
        int k = 0 <= neighbour && neighbour < count ? places[neighbour] : -1;
        ColumnSearch search;
        do {
            each_pair<1>(field, batch.rows, size, k, [](int) { return true; },
                         [&](int r, double s) { rank_in(twos[batch.rows[r] - first], rank, k, s); });
        } while (search.next(field, batch, marks, needed, k));
    }
    if (LANE < present) {
        names[i] = twos[LANE].first, names[field.n + i] = twos[LANE].runner_up;
        values[i] = twos[LANE].best, values[field.n + i] = twos[LANE].second;
    }
}

extern "C" __global__ void WARP_BLOCKS(4)
coverage(const Field field, const Near near, const Bonuses marks, const double* floors, int start, int stop,
         long long* counts) {
    __shared__ Batch batches[WARPS];
    const int first = start + warp_index() * STRIP, i = first + LANE;
    const bool present = LANE < STRIP && i < stop, wide = present && field.weights[i] * near.tau[i] > floors[i];
    const auto covers = [&](int row, double s) { return field.weights[row] * s > floors[row]; };
    int count = 0;  // for the lane's row
    const auto tally = [&](int row, bool covered) {
        const unsigned lanes = lanes_with(covered);
        if (row == i) count += __popc(lanes);
    };
    for (unsigned narrow = lanes_with(present && !wide); narrow;) {
        const int row = first + pop_lane(narrow);
        walk(near, row, [&](double s) { return covers(row, s); },
             [&](int k, double s) { tally(row, covers(row, s) && marks.of_column[k] == 0); });
    }

    if (const unsigned lanes = lanes_with(wide)) {
        Batch& batch = batches[WARP];
        const int size = gather(field, batch, lanes, i);
        const auto needed = [&](double limit) {
            bool reached = false;
            for (int r = 0; r < size; r++) reached |= covers(batch.rows[r], limit);
            return reached ? 0 : INF;
        };
        ColumnSearch search;
        for (int k; search.next(field, batch, marks, needed, k);) {
            each_pair<1>(field, batch.rows, size, k, [](int) { return true; },
                         [&](int r, double s) { tally(batch.rows[r], covers(batch.rows[r], s)); });
        }
    }
    if (present) counts[i] = count;
}
