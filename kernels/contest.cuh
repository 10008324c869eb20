// Step 2 for one row: giving messages to the pairs that may reach its top two. A warp's work.

// The replay: how far a(i,k) is under a[k], by the support that i itself gave to k. A lane a slot.
INLINE double lost(const Run& run, int i, int k, double weighted) {
    const History& past = run.history;
    double total = 0;
#pragma unroll 3
    for (int u = LANE; u < min(past.slots, run.step.t); u += 32) {
        const double M = past.M[in_history(u, i - past.first_row, past.rows)];
        const double col = past.col[in_history(u, k, run.field.n)];
        total += past.decay[u] * fmax(0.0, past.c[u] * weighted - M - col);
    }
    return warp_sum(total);
}

// Gives row i's full list twice the room. False if the pool lacks it.
INLINE bool move_list(const Lists& lists, int i, int length) {
    const Offset start = lists.start[i], moved = claim(lists.used, 2 * length);
    if (moved + 2 * length > lists.capacity) return false;
    for (int j = LANE; j < length; j += 32) {
        lists.column[moved + j] = lists.column[start + j], lists.s[moved + j] = lists.s[start + j];
        lists.excess[moved + j] = lists.excess[start + j], lists.a[moved + j] = lists.a[start + j];
    }
    __syncwarp();
    if (LANE == 0) lists.start[i] = moved, lists.room[i] = 2 * length;
    __syncwarp();
    return true;
}

// A row's two best offers so far. m2 is infinite once the row has stalled.
struct Contest {
    int i, length, choice;
    double w, m1, m2;

    // Each lane brings a column k and s(i,k), or -inf.
    // The highest ceilings go first, since they raise m2 past most of the others.
    INLINE void admit(const Run& run, int k, double s) {
        const Lists& lists = run.lists;
        const bool may_reach = w * s > m2 && k != choice && w * s + run.columns.a[k] > m2;
        double ceiling = may_reach ? ceiling_of(run, i, k, w * s) : -INF;
        while (unsigned lanes = lanes_with(ceiling > m2)) {
            if (lanes & (lanes - 1)) lanes = lanes_with(ceiling == warp_max(ceiling));
            const int lane = first_lane(lanes), column = from_lane(k, lane);
            if (LANE == lane) ceiling = -INF;
            bool listed = false;
            for (int j = LANE; j < length; j += 32) listed |= lists.column[lists.start[i] + j] == column;
            if (lanes_with(listed)) continue;
            if (length == lists.room[i] && !move_list(lists, i, length)) {
                if (LANE == 0) add_to(run.state.stalls + 1, 1);
                m2 = INF;
                return;
            }
            const double plain = from_lane(s, lane), a = run.columns.a[column] - lost(run, i, column, w * plain);
            const Offset place = lists.start[i] + length++;
            if (LANE == 0) lists.column[place] = column, lists.s[place] = plain, lists.excess[place] = 0, lists.a[place] = a;
            __syncwarp();
            const double offer = w * plain + a;
            if (offer > m1) choice = column;
            m2 = fmax(m2, fmin(m1, offer)), m1 = fmax(m1, offer);
        }
    }

    INLINE void save(const Run& run) const {
        __syncwarp();
        if (LANE == 0) run.draft.length[i] = length, run.state.choice[i] = choice, run.state.m1[i] = m1, run.state.m2[i] = m2;
        __syncwarp();
    }
};

INLINE Contest saved_contest(const Run& run, int i) {
    return {i, run.draft.length[i], run.state.choice[i], run.field.weights[i], run.state.m1[i], run.state.m2[i]};
}
