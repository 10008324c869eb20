// survey: add the pairs of some rows with the columns of some groups to shortlists and a census.
//
// Layout  Row j of the shortlists, the census and the screen is rows[j]. A screen, if there is
//         one, covers consecutive groups; pairs are then computed only where it leaves doubt.
// Launch  a warp a row, a lane a column. A row meets its columns in one order, so its list and
//         its counts repeat. The kept pairs come in any order.
// Equals  `survey` of gpuap/backends/listed/kernels.py.

struct Screen {
    const Screened* values;  // null for no screen
    Offset columns;
    double factor;
    const double* slack;
};

struct Shortlists {
    double* bar;
    int* length;
    unsigned* column;
    double* raw;
    int room;
};

struct Census {
    const double* edges;  // null for no census
    bool later_only;
    double *counts, *kept_raw, *kept_weight;
    long long* kept;
    Offset capacity;
};

// One row's shortlist.
struct Shortlist {
    unsigned* column;
    double* raw;
    int room, length;
    double bar;

    INLINE void offer(int k, double value) {
        while (const unsigned lanes = lanes_with(value > bar)) {
            const int place = length + lanes_before(lanes);
            if (value > bar && place < room) column[place] = k, raw[place] = value, value = -INF;
            length = min(length + __popc(lanes), room);
            if (length == room) halve();
        }
    }

    // Raises the bar to the median of 32 entries, and keeps those over it.
    INLINE void halve() {
        __syncwarp();
        const double sample = raw[Offset(LANE) * room / 32];
        int higher = 0;
        for (int lane = 0; lane < 32; lane++) higher += from_lane(sample, lane) > sample;
        bar = -warp_max(higher <= 16 ? -sample : -INF);
        length = 0;
        for (int j = LANE; j - LANE < room; j += 32) {
            const double value = j < room ? raw[j] : -INF;
            const unsigned k = j < room ? column[j] : 0, lanes = lanes_with(value > bar);
            const int place = length + lanes_before(lanes);
            __syncwarp();
            if (value > bar) column[place] = k, raw[place] = value;
            length += __popc(lanes);
        }
        __syncwarp();
    }
};

INLINE int class_of(const double (&edges)[5], double raw) {
    return (raw >= edges[0]) + (raw >= edges[1]) + (raw >= edges[2]) + (raw >= edges[3]) + (raw >= edges[4]);
}

extern "C" __global__ void WARP_BLOCKS(4)
survey(const Field field, const Screen screen, const Offset* rows, int row_count, const Offset* groups,
       int group_count, const Shortlists lists, const Census census) {
    const int j = warp_index();
    if (j >= row_count) return;
    const int i = rows[j];
    const Offset start = Offset(j) * lists.room, screen_row = j * screen.columns - groups[0] * GROUP * TILE;
    Shortlist list{lists.column + start, lists.raw + start, lists.room, lists.length[j], lists.bar[j]};
    double edges[5], counts[6] = {};
#pragma unroll
    for (int e = 0; e < 5; e++) edges[e] = census.edges ? census.edges[e] : 0;

    for (int g = 0; g < group_count; g++) {
        const int first = groups[g] * GROUP * TILE, end = min(first + GROUP * TILE, field.n);
        const bool counting = census.edges && !(census.later_only && end <= i);
        const Feature* x = field.points + Offset(i) * field.width;
        if (!counting && (!list.room || box_raw(field, field.groups * GROUP + groups[g], x, x) <= list.bar)) continue;
        for (int k = first + LANE; k - LANE < end; k += 32) {
            const bool other = k < end && k != i;
            double raw = -INF;
            if (!screen.values) raw = raw_pair(field.store, i, k, other);
            else if (other) raw = screen.values[screen_row + k] * screen.factor;
            if (list.room) list.offer(k, raw);
            if (!counting) continue;

            const bool counted = other && !(census.later_only && k < i);
            int kind = counted ? class_of(edges, raw) : 0;
            if (screen.values) {
                const double slack = screen.slack[i] + screen.slack[k];
                const bool unsure = kind && slack > 0 && (kind == 3 || class_of(edges, raw - slack) != kind);
                const double exact = raw_pair(field.store, i, k, unsure);
                if (unsure) raw = exact, kind = class_of(edges, exact);
            }
            const double weight = field.weights[k];
#pragma unroll
            for (int c = 1; c < 6; c++)
                if (c != 3 && kind == c) counts[c] += weight;
            if (const unsigned lanes = lanes_with(kind == 3)) {
                const Offset place = claim(census.kept, __popc(lanes)) + lanes_before(lanes);
                if (kind == 3 && place < census.capacity)
                    census.kept_raw[place] = raw, census.kept_weight[place] = field.weights[i] * weight;
            }
        }
    }
    __syncwarp();
    if (LANE == 0) lists.length[j] = list.length, lists.bar[j] = list.bar;
    if (!census.edges) return;
#pragma unroll
    for (int c = 1; c < 6; c++) {
        const double total = warp_sum(counts[c]);
        if (LANE == 0) census.counts[6 * j + c] += total;
    }
}
