// update_columns: finish an iteration from the column sums, and clear them. Does nothing while a
//                 row is stalled.
//
// Layout  sums: n, fixed point.
// Launch  a thread a column, and so a warp a tile. The first block also ages the history.
// Equals  a(k,k) <- sum over i != k of max(0, r(i,k)), and col, a and b of docs/method.md.

extern "C" __global__ void WARP_BLOCKS(4)
update_columns(const Rows state, const Columns columns, const History history, const Step step, int n, long long* sums) {
    if (state.stalls[0] || state.stalls[1]) return;
    const double L = step.damping;
    if (blockIdx.x == 0) {
        for (int u = threadIdx.x; u < history.slots; u += blockDim.x) {
            history.decay[u] = u == step.slot ? 1 - L : L * history.decay[u];
            if (u == step.slot) history.c[u] = damped(L, step.c, 1);
        }
    }
    const int tile = warp_index(), k = tile * TILE + LANE;
    if (tile * TILE >= n) return;
    double a = NEVER;
    if (k < n) {
        const double support = max(sums[k], 0LL) / step.unit, col = state.own_r[k] + support;
        const double own_a = damped(L, columns.own_a[k], support);
        a = damped(L, columns.a[k], fmin(0.0, col));
        sums[k] = 0, columns.col[k] = col, columns.own_a[k] = own_a, columns.a[k] = a;
        columns.b[k] = damped(L, columns.b[k], col);
        columns.exemplar[k] = state.own_r[k] + own_a > 0;
        if (history.slots) history.col[in_history(step.slot, k, n)] = fmax(0.0, col);
    }
    a = warp_max(a);
    if (LANE == 0) columns.tops[tile] = a;
}
