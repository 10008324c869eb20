// respond: step 3, and the listed pairs' part of step 4. Does nothing while a row is stalled.
//
// Layout  sums: fixed point, added to. Each row's slope and base go to `terms`, for add_terms;
//         the base is -inf for a row that has nothing to add.
// Launch  a warp a row, a lane an entry.
// Equals  r(i,k) <- s(i,k) - max over j != k of a(i,j) + s(i,j), in the textbook.

// A list this long drops its idle pairs, every so many iterations. Admitting one again is dear.
constexpr int LONG_LIST = 10, TIDY_EVERY = 4;

// Drops the pairs that follow the identities, and that would not be admitted now. Counts the rest.
INLINE int tidy(const Run& run, const Contest& row) {
    const Lists& lists = run.lists;
    const Offset start = lists.start[row.i];
    int kept = 0;
    for (int j = LANE; j - LANE < row.length; j += 32) {
        const Offset from = start + min(j, row.length - 1);
        const int k = lists.column[from];
        const double s = lists.s[from], excess = lists.excess[from], a = lists.a[from];
        const double best = fmax(fma(row.w, s, a), ceiling_of(run, row.i, k, row.w * s));
        const bool keep = j < row.length && (excess > 0 || k == row.choice || best >= row.m2);
        const unsigned lanes = lanes_with(keep);
        const Offset to = start + kept + lanes_before(lanes);
        __syncwarp();
        if (keep) lists.column[to] = k, lists.s[to] = s, lists.excess[to] = excess, lists.a[to] = a;
        kept += __popc(lanes);
    }
    __syncwarp();
    return kept;
}

extern "C" __global__ void WARP_BLOCKS(4) respond(const Run run, const Terms terms, long long* sums) {
    const Lists& lists = run.lists;
    const Rows& state = run.state;
    const Step& step = run.step;
    const int i = run.start + warp_index();
    if (i >= run.stop) return;
    if (i == run.start && LANE == 0) *run.draft.debt = 0;
    if (state.stalls[0] || state.stalls[1] || is_done(run, i)) {
        if (LANE == 0) terms.base[i] = -INF;
        return;
    }
    Contest row = saved_contest(run, i);
    const bool all_listed = !run.history.slots;
    if (row.length > LONG_LIST && step.t % TIDY_EVERY == 0 && !all_listed) row.length = tidy(run, row);

    const double L = step.damping, M = damped(L, state.M[i], row.m1);
    const double margin = row.m2 == NO_OFFER ? step.lead : row.m1 - row.m2;
    const double slope = damped(L, step.c, 1) * row.w * step.unit, base = MAGIC - M * step.unit;
    for (Offset j = lists.start[i] + LANE, end = j - LANE + row.length; j < end; j += 32) {
        const int k = lists.column[j];
        const double s = lists.s[j], excess = damped(L, lists.excess[j], k == row.choice ? margin : 0);
        lists.excess[j] = excess * step.unit > 0x1p-10 ? excess : 0;
        // add_terms counts every pair as if it had no excess, so that much is taken off here.
        const long long counted = all_listed ? 0 : term(slope, s, base);
        if (const long long amount = term(slope, s, base + excess * step.unit) - counted) add_to(sums + k, amount);
    }
    __syncwarp();
    if (LANE) return;
    const double own_r = state.diagonal[i] - row.m1 + (row.choice == i ? margin : 0);
    state.own_r[i] = damped(L, state.own_r[i], own_r);
    state.M[i] = M, state.M2[i] = damped(L, state.M2[i], M), state.stage[i] = 2 * step.t + 2;
    if (all_listed) return;
    lists.length[i] = row.length, run.near.credit[i] -= run.draft.swept[i];
    terms.slope[i] = slope, terms.base[i] = base;
    run.history.M[in_history(step.slot, i - run.history.first_row, run.history.rows)] = M;
}
