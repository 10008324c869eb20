// within:      for each k, the sum of weights[i] * s(i,k) over the rest of its cluster, for the
//              rows i from `start` to `stop`.
// best_offers: for each of some clusters, the column with the largest bonus[k] + sums[k] / unit
//              among those with a positive sum. The lower `rank` wins a tie. Clears the sums.
//
// Layout  Cluster g is rows[bounds[g]:bounds[g + 1]]. sums: (some clusters, n), fixed point.
// Launch  within: a warp a column, a lane a row. best_offers: a block of 1024 threads a cluster.
// Equals  `within`, and the end of `best_swaps`, of gpuap/backends/dense.py.

struct Members {
    const Offset *rows, *bounds;
};

struct Offers {
    const double* bonus;
    Offset* column;
    double* value;
};

extern "C" __global__ void WARP_BLOCKS(4)
within(const Field field, const Members members, const Offset* clusters, int start, int stop, double* totals) {
    if (warp_index() >= field.n) return;
    const int k = members.rows[warp_index()], end = members.bounds[clusters[k] + 1];
    double total = 0;
    for (int j = members.bounds[clusters[k]] + LANE; j - LANE < end && !lanes_with(total == -INF); j += 32) {
        const int i = j < end ? members.rows[j] : k;
        const bool counted = i != k && start <= i && i < stop;
        const double s = pair(field, i, k, counted);
        if (counted) total += field.weights[i] * s;
    }
    total = warp_sum(total);
    if (LANE == 0) totals[k] = total;
}

struct Bid {
    double value;
    int column;

    INLINE void take_better(const Offset* rank, double other_value, int other) {
        if (other_value > value || (other_value == value && rank[other] < rank[column])) value = other_value, column = other;
    }

    INLINE void take_best_of_warp(const Offset* rank) {
        for (int step = 16; step; step /= 2) {
            const double other_value = __shfl_xor_sync(ALL, value, step);
            take_better(rank, other_value, __shfl_xor_sync(ALL, column, step));
        }
    }
};

extern "C" __global__ void __launch_bounds__(1024)
best_offers(long long* sums, int n, const Offset* clusters, const double* units, const Offset* rank, const Offers offers) {
    __shared__ Bid of_warp[32];
    const Offset cluster = clusters[blockIdx.x];
    sums += Offset(blockIdx.x) * n;
    Bid bid{-INF, 0};
    for (int k = threadIdx.x; k < n; k += blockDim.x) {
        if (sums[k] > 0) bid.take_better(rank, offers.bonus[k] + sums[k] / units[cluster], k), sums[k] = 0;
    }
    bid.take_best_of_warp(rank);
    if (LANE == 0) of_warp[WARP] = bid;
    __syncthreads();
    if (WARP) return;
    if (LANE < blockDim.x / 32) bid = of_warp[LANE];
    bid.take_best_of_warp(rank);
    if (LANE == 0) offers.column[cluster] = bid.column, offers.value[cluster] = bid.value;
}
