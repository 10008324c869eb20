// Similarities, and the near lists. Structs are those of gpuap/backends/listed/structs.py.
//
// Follows one file of stores/, whose raw_pair(store, i, k, wanted) gives each lane its own pair.
// All lanes must make the call; one that wants nothing gets -inf, and its i and k are not read.

struct Field {
    int n, groups;
    Store store;
    const double* weights;
    const Feature* points;  // (n, width)
    int width, boxed;       // boxes cover the first `boxed` features
    const double *low, *high;  // (boxed, tiles + groups), so that a warp reads 32 boxes in one go
    double top, least;
    int shape;
    double scale, power, offset;
};

struct Near {
    Offset* start;
    int* length;
    double *tau, *slop, *credit;
    unsigned* column;
    double* s;
    long long* used;
};

enum Shape { SLOPE, DECAY, RAMP, ARC };

INLINE double similarity(const Field& field, double raw) {
    if (raw < field.least) return -INF;
    if (!CURVED) return fma(field.scale, raw, field.offset);
    if (field.shape == ARC) return -2 * field.scale * asin(fmin(sqrt(-raw) / 2, 1.0));
    double t = field.scale * -raw;
    if (field.power != 1) t = field.power == 0.5 ? sqrt(t) : pow(t, field.power);
    if (field.shape == DECAY) return exp(-t);
    return field.shape == RAMP ? fmax(1 - t, 0.0) : field.offset - t;
}

// s(i,k), or -inf where it is not wanted or i == k.
INLINE double pair(const Field& field, int i, int k, bool wanted) {
    return similarity(field, raw_pair(field.store, i, k, wanted && i != k));
}

// Calls visit(r, s(rows[r], k)) for each r < count <= STRIP. Each lane has its own k, or -1.
// s is -inf unless wants(r). All STRIP entries of `rows` must be points.
template <int UNROLL, class Wants, class Visit>
INLINE void each_pair(const Field& field, const int* rows, int count, int k, Wants wants, Visit visit) {
#if TILED
    double d[STRIP];
    strip_distances(field.store, rows, max(k, 0), d);
#endif
#pragma unroll UNROLL
    for (int r = 0; r < STRIP; r++) {
        if (r == count) break;
        const bool wanted = k >= 0 && k != rows[r] && wants(r);
#if TILED
        const double raw = wanted ? -d[0] : -INF;
#pragma unroll
        for (int next = 1; next < STRIP; next++) d[next - 1] = d[next];  // d[r] would leave registers
#else
        const double raw = raw_pair(field.store, rows[r], k, wanted);
#endif
        visit(r, similarity(field, raw));
    }
}

// Calls visit(k, s) on row i's near list, a lane an entry, while matters(s) may hold for the rest.
// A lane past the end gets k = -1 and s = -inf.
template <class Matters, class Visit>
INLINE void walk(const Near& near, int i, Matters matters, Visit visit) {
    const Offset start = near.start[i];
    const int length = near.length[i];
    const double slop = near.slop[i];
    for (int first = 0; first < length; first += 32) {
        const bool present = first + LANE < length;
        const double s = present ? near.s[start + first + LANE] : -INF;
        visit(present ? int(near.column[start + first + LANE]) : -1, s);
        if (lanes_with(!present || !matters(s + slop))) break;
    }
}
