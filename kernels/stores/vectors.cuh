// The store for points of many features. A raw value is minus a distance, taken in float64.
//
// Layout  points: (n, width), row-major. The warp takes its lanes' pairs in turn, a lane a
//         feature, so that it reads whole lines.

#define TILED 0

struct Store {
    const Feature* points;
    int width;
};

INLINE double raw_pair(const Store& store, int i, int k, bool wanted) {
    double raw = -INF;
    for (unsigned lanes = lanes_with(wanted); lanes;) {
        const int lane = pop_lane(lanes);
        const Feature* x = store.points + Offset(from_lane(i, lane)) * store.width;
        const Feature* y = store.points + Offset(from_lane(k, lane)) * store.width;
        double d = 0;
#pragma unroll 4
        for (int j = LANE; j < store.width; j += 32) d = with_gap(d, double(__ldg(x + j)) - __ldg(y + j));
        d = warp_sum(d);
        if (LANE == lane) raw = -d;
    }
    return raw;
}
