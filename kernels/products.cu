// sparse_screen: the raw values of some sparse rows with a range of columns, by a sparse product.
//
// Layout  The stored values by feature: `keys` rises, and holds feature * n + point.
//         screen: (rows, width) for the columns from `first`, zeroed.
// Launch  a warp a row. It takes the row's features in order, a lane for each point that has one.
// Equals  raw_pair of stores/sparse.cuh, bit for bit.

struct ByFeature {
    const Offset* keys;
    const double* values;
    Offset count;
};

INLINE Offset keys_under(const ByFeature& all, Offset key) {
    Offset low = 0;
    for (Offset high = all.count; low < high;) {
        const Offset middle = (low + high) / 2;
        if (all.keys[middle] < key) low = middle + 1;
        else high = middle;
    }
    return low;
}

extern "C" __global__ void WARP_BLOCKS(4)
sparse_screen(const Field field, const ByFeature all, const Offset* rows, int row_count, int first, int width,
              double* screen) {
    if (warp_index() >= row_count) return;
    const Store& store = field.store;
    const int i = rows[warp_index()], columns = min(width, field.n - first);
    double* dots = screen + Offset(warp_index()) * width;
    for (Offset p = store.indptr[i], end = store.indptr[i + 1]; p < end; p += 32) {
        const Offset key = Offset(store.indices[min(p + LANE, end - 1)]) * field.n + first;
        const Offset low = keys_under(all, key), high = keys_under(all, key + columns);
        for (int lane = 0; lane < min(32LL, end - p); lane++) {
            const Offset origin = from_lane(key, lane), stop = from_lane(high, lane);
            for (Offset q = from_lane(low, lane) + LANE; q < stop; q += 32) {
                double& dot = dots[all.keys[q] - origin];
                dot = with_product(dot, store.values[p + lane], all.values[q]);
            }
            __syncwarp();
        }
    }
    for (int k = LANE; k < columns; k += 32) dots[k] = raw_of_dot(store, i, first + k, dots[k]);
}
