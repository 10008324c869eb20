// near_offers: step 1, and step 2 as far as the near lists go.
// far_offers:  step 2 beyond them, by trying the columns of high a on a strip of rows at once.
//
// Layout  Both leave m1, m2, choice and the Draft for the rows that are not done.
// Launch  near_offers: a warp a row, a lane an entry. far_offers: a warp for STRIP rows, a lane a
//         column.
// Equals  the top two of a(i,k) + s(i,k) over all k, in the textbook.

// Updates the listed a, unless an attempt that stalled has, and takes the top two offers.
INLINE Contest refresh(const Run& run, int i) {
    const Lists& lists = run.lists;
    const int length = lists.length[i];
    const bool stale = run.step.t > 0 && run.state.stage[i] <= 2 * run.step.t;
    const double w = run.field.weights[i], M = run.state.M[i];
    double m1 = NO_OFFER, m2 = NO_OFFER;
    int choice = i;
    if (LANE == 0) m1 = fmax(m1, run.columns.own_a[i] + run.state.diagonal[i]);
    for (Offset j = lists.start[i] + LANE, end = j - LANE + length; j < end; j += 32) {
        const int k = lists.column[j];
        const double s = w * lists.s[j], r = run.step.c * s - M + lists.excess[j];
        double a = lists.a[j];
        if (stale) lists.a[j] = a = damped(run.step.damping, a, fmin(0.0, run.columns.col[k] - fmax(0.0, r)));
        const double offer = fma(w, lists.s[j], a);
        if (offer > m1) choice = k;
        m2 = fmax(m2, fmin(m1, offer)), m1 = fmax(m1, offer);
    }
    const double best = warp_max(m1);
    const int holder = first_lane(lanes_with(m1 == best));
    return {i, length, from_lane(choice, holder), w, best, warp_max(LANE == holder ? m2 : m1)};
}

// Rows stall for longer near lists only once their sweeps have together cost `patience` pairs too many.
extern "C" __global__ void WARP_BLOCKS(6) near_offers(const Run run, long long patience) {
    const int i = run.start + warp_index();
    if (i >= run.stop || is_done(run, i)) return;
    Contest row = refresh(run, i);
    __syncwarp();
    if (LANE == 0) {
        run.state.stage[i] = 2 * run.step.t + 1, run.draft.swept[i] = 0;
        if (run.near.credit[i] < 0 && row.w * run.near.tau[i] > row.m2) {
            const long long debt = 1 - run.near.credit[i];
            run.state.wants_near[i] = true;
            if (add_to(run.draft.debt, debt) + debt > patience) add_to(run.state.stalls, 1);
        }
    }
    if (run.history.slots) {
        walk(run.near, i, [&](double s) { return row.w * s > row.m2; }, [&](int k, double s) { row.admit(run, k, s); });
        if (run.step.t == 0 && row.m2 == NO_OFFER) {  // the row's own tile gives it a floor to prune by
            const int k = i / TILE * TILE + LANE;
            row.admit(run, k, pair(run.field, i, k, k < run.field.n));
        }
    }
    row.save(run);
}

extern "C" __global__ void WARP_BLOCKS(4) far_offers(const Run run, const Bonuses a) {
    __shared__ Batch batches[WARPS];
    __shared__ double numbers[WARPS][3][STRIP];
    const int i = run.start + warp_index() * STRIP + LANE;
    const bool short_of_list = LANE < STRIP && i < run.stop && !is_done(run, i) &&
                               run.field.weights[i] * run.near.tau[i] > run.state.m2[i];
    const unsigned lanes = lanes_with(short_of_list && !run.state.stalls[0]);
    if (!lanes) return;
    Batch& batch = batches[WARP];
    double *w = numbers[WARP][0], *tau = numbers[WARP][1], *m2 = numbers[WARP][2];
    const int place = lanes_before(lanes);
    if (short_of_list) w[place] = run.field.weights[i], tau[place] = run.near.tau[i], m2[place] = run.state.m2[i];
    const int size = gather(run.field, batch, lanes, i);

    const auto needed = [&](double limit) {
        double least = INF;
        for (int r = 0; r < size; r++) least = fmin(least, m2[r] - w[r] * fmin(tau[r], limit));
        return least;
    };
    ColumnSearch search;
    for (int k; search.next(run.field, batch, a, needed, k);) {
        const double bonus = k >= 0 ? a.of_column[k] : -INF;
        const auto wants = [&](int r) { return w[r] * tau[r] + bonus > m2[r]; };
        each_pair<1>(run.field, batch.rows, size, k, wants, [&](int r, double s) {
            if (!lanes_with(w[r] * s + bonus > m2[r])) return;
            Contest row = saved_contest(run, batch.rows[r]);
            row.admit(run, k, s);
            row.save(run);
            if (LANE == 0) m2[r] = row.m2;
            __syncwarp();
        });
    }
    if (short_of_list) run.draft.swept[i] = search.found;
}
