// add_terms: for each column k, the sum over some rows i != k of clip(slope[i] * s(i,k) + base[i], 0, cap[i]).
//            This is step 4, the support of adds and of the bound, and the totals of swaps.
//
// Layout  Batch b is rows[starts[b]:starts[b + 1]], at most 32 rows, and adds to the vector at
//         sums + targets[b]. Terms are in fixed point; base and cap include MAGIC. With caps, a
//         row gives its own column its whole cap. With `charges`, sweeps are taken from `credit`.
// Launch  grid (batches / WARPS, shares), a warp for each share of a batch. A share is some rows'
//         near lists, and some tiles for the rows that reach past their lists. There a lane owns a
//         column, and ends with one integer atomic.
// Equals  clip(slope * S + base, 0, cap).sum(axis=0), each term rounded to a whole number.

// Adding this to a smaller, positive float leaves that, rounded to a whole number, in the low bits.
constexpr double MAGIC = 0x1p52;

struct Terms {
    const Offset *rows, *starts, *targets;
    double *slope, *base;
    const double* cap;  // may be null
    int batches;
    bool charges;
};

INLINE long long whole(double magic) { return __double_as_longlong(magic) - __double_as_longlong(MAGIC); }

INLINE long long term(double slope, double s, double base, double cap = INF) {
    return whole(fmin(fmax(fma(slope, s, base), MAGIC), cap));
}

extern "C" __global__ void WARP_BLOCKS(4)
add_terms(const Field field, const Near near, const Terms terms, long long* sums) {
    __shared__ Batch batches[WARPS];
    __shared__ double numbers[WARPS][3][32];
    const int b = warp_index(), share = blockIdx.y, shares = gridDim.y;
    if (b >= terms.batches) return;
    sums += terms.targets[b];
    const bool present = terms.starts[b] + LANE < terms.starts[b + 1];
    const int i = terms.rows[terms.starts[b] + (present ? LANE : 0)];
    const double slope = terms.slope[i], base = present ? terms.base[i] : -INF, cap = terms.cap ? terms.cap[i] : INF;
    const bool wide = fma(slope, near.tau[i], base) > MAGIC, own_share = LANE % shares == share;
    if (terms.cap && present && own_share) add_to(sums + i, whole(cap));

    for (unsigned narrow = lanes_with(own_share && !wide && base > -INF); narrow;) {
        const int lane = pop_lane(narrow);
        const double m = from_lane(slope, lane), c = from_lane(base, lane), most = from_lane(cap, lane);
        walk(near, from_lane(i, lane), [&](double s) { return fma(m, s, c) > MAGIC; }, [&](int k, double s) {
            if (const long long amount = term(m, s, c, most)) add_to(sums + k, amount);
        });
    }

    const unsigned lanes = lanes_with(wide);
    if (!lanes) return;
    Batch& batch = batches[WARP];
    double *slopes = numbers[WARP][0], *bases = numbers[WARP][1], *caps = numbers[WARP][2];
    const int place = lanes_before(lanes);
    if (wide) slopes[place] = slope, bases[place] = base, caps[place] = cap;
    const int size = gather(field, batch, lanes, i);
    const double floor = -warp_max(wide ? (base - MAGIC) / slope : -INF);
    const auto needed = [&](double limit) { return limit > floor ? 0 : INF; };

    TileSearch search;
    int swept = 0;
    double limit;
    for (int tile; (tile = search.next(field, batch, Bonuses{}, needed, limit)) >= 0;) {
        if (swept++ % shares != share) continue;
        const unsigned reaching = lanes_with(LANE < size && fma(slopes[LANE], limit, bases[LANE]) > MAGIC);
        const int k = tile * TILE + LANE < field.n ? tile * TILE + LANE : -1;
        long long total = 0;
        for (int first = 0; first < size; first += STRIP) {
            const unsigned strip = reaching >> first & ((1u << STRIP) - 1);
            if (!strip) continue;
            each_pair<TILED && !CURVED ? STRIP : 1>(
                field, batch.rows + first, size - first, k, [&](int r) { return strip >> r & 1; },
                [&](int r, double s) { total += term(slopes[first + r], s, bases[first + r], caps[first + r]); });
        }
        if (total) add_to(sums + k, total);
    }
    if (terms.charges && share == 0 && wide) near.credit[batch.rows[place]] -= swept * TILE;
}
