// settle: make shortlists into near lists, with exact similarities that fall.
//
// Layout  Row j of the shortlists is rows[j], and is spoiled. The pool must have room.
// Launch  a warp a row. A stable counting sort puts its entries in SHELLS equal bands of
//         similarity, so that only the list's place in the pool depends on the schedule.
// Equals  `settle` of gpuap/backends/listed/kernels.py.

constexpr int SHELLS = 256, SHELLS_A_LANE = SHELLS / 32;

extern "C" __global__ void WARP_BLOCKS(4)
settle(const Field field, const Offset* rows, int row_count, const Shortlists lists, const Near near) {
    __shared__ int all_starts[WARPS][SHELLS];
    const int j = warp_index();
    if (j >= row_count) return;
    const int i = rows[j], length = lists.length[j];
    const unsigned* column = lists.column + Offset(j) * lists.room;
    double* s = lists.raw + Offset(j) * lists.room;
    const double tau = similarity(field, lists.bar[j]);

    double low = INF, high = -INF;
    for (int e = LANE; e - LANE < length; e += 32) {
        const double value = pair(field, i, e < length ? column[e] : 0, e < length);
        if (e < length) s[e] = value;
        if (value > tau) low = fmin(low, value), high = fmax(high, value);
    }
    high = warp_max(high);
    const double density = (SHELLS - 1) / fmax(high + warp_max(-low), 1e-290);
    const auto shell_of = [&](int e) { return e < length && s[e] > tau ? int((high - s[e]) * density) : -1; };

    int* starts = all_starts[WARP];
    int* own = starts + LANE * SHELLS_A_LANE;
    for (int u = 0; u < SHELLS_A_LANE; u++) own[u] = 0;
    __syncwarp();
    for (int e = LANE; e < length; e += 32)
        if (const int shell = shell_of(e); shell >= 0) atomicAdd(starts + shell, 1);
    __syncwarp();
    int end = 0;
    for (int u = 0; u < SHELLS_A_LANE; u++) end += own[u];
    for (int step = 1; step < 32; step *= 2) {
        const int earlier = __shfl_up_sync(ALL, end, step);
        if (LANE >= step) end += earlier;
    }
    const int kept = from_lane(end, 31);
    for (int u = SHELLS_A_LANE - 1; u >= 0; u--) own[u] = end -= own[u];
    __syncwarp();

    const Offset start = claim(near.used, kept);
    for (int e = LANE; e - LANE < length; e += 32) {
        const int shell = shell_of(e);
        unsigned alike = lanes_with(shell >= 0);
        for (int bit = 1; bit < SHELLS; bit *= 2) alike &= lanes_with(shell & bit) ^ (shell & bit ? 0 : ALL);
        if (shell >= 0) {
            const Offset place = start + starts[shell] + lanes_before(alike);
            near.column[place] = column[e], near.s[place] = s[e];
        }
        __syncwarp();
        if (shell >= 0 && LANE == first_lane(alike)) starts[shell] += __popc(alike);
        __syncwarp();
    }
    if (LANE == 0) {
        near.start[i] = start, near.length[i] = kept, near.tau[i] = tau;
        near.slop[i] = kept ? 1.01 / density : 0;
    }
}
