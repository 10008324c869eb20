// Finding the columns that a batch of rows may reach, by boxes and by the columns' bonuses.
//
// A search is given needed(limit): the least bonus that matters for a column whose similarity to
// the batch is at most `limit`. It may rise as the search goes on. Columns come in rising order.

constexpr double NO_OFFER = NEVER / 2;
constexpr double SHY = 1 - 0x1p-44;  // boxes and pairs round differently

// A warp's rows and the box round them, in shared memory.
struct Batch {
    int rows[32];  // the first row fills the places past the batch's size
    double low[BOXED], high[BOXED];
    int queue[64];  // a ring of columns found
};

// Bonuses are at most 0. Without any, all count as 0.
struct Bonuses {
    const double *of_column, *of_tile, *of_group;  // the last two hold the largest
};

// Makes a batch of the rows i of some lanes. A lane's place in it is lanes_before(lanes).
INLINE int gather(const Field& field, Batch& batch, unsigned lanes, int i) {
    const int size = __popc(lanes), first = from_lane(i, first_lane(lanes));
    if (LANE >= size) batch.rows[LANE] = first;
    if (lanes >> LANE & 1) batch.rows[lanes_before(lanes)] = i;
    __syncwarp();
    for (int j = LANE; j < field.boxed; j += 32) {
        double low = INF, high = -INF;
        for (int r = 0; r < size; r++) {
            const double x = field.points[Offset(batch.rows[r]) * field.width + j];
            low = fmin(low, x), high = fmax(high, x);
        }
        batch.low[j] = low, batch.high[j] = high;
    }
    __syncwarp();
    return size;
}

// A limit on the raw values between the given corners and a tile, or past the tiles a group.
template <class T> INLINE double box_raw(const Field& field, int box, const T* low, const T* high) {
    const int boxes = field.groups * (GROUP + 1);
    double d = 0;
#pragma unroll 2
    for (int j = 0; j < field.boxed; j++, box += boxes)
        d = with_gap(d, fmax(fmax(__ldg(field.low + box) - high[j], low[j] - __ldg(field.high + box)), 0.0));
    return field.top - SHY * d;
}

struct TileSearch {
    int first_group = -32, group = 0;
    unsigned groups = 0, tiles = 0;  // passed, and not yet visited
    double limits = 0;               // a lane a tile of the group

    // The next tile and its limit, or -1. A lane tests a group, and then a tile.
    template <class Needed>
    INLINE int next(const Field& field, const Batch& batch, const Bonuses& bonuses, Needed needed, double& limit) {
        const auto passes = [&](int box, const double* tops, int index) {
            limits = similarity(field, box_raw(field, box, batch.low, batch.high));
            return limits > -INF && (tops ? tops[index] : 0.0) >= needed(limits);
        };
        while (!tiles) {
            if (groups) {
                group = first_group + pop_lane(groups);
                const int tile = group * GROUP + LANE;
                tiles = lanes_with(tile * TILE < field.n && passes(tile, bonuses.of_tile, tile));
            } else if ((first_group += 32) < field.groups) {
                const int g = first_group + LANE;
                groups = lanes_with(g < field.groups && passes(field.groups * GROUP + g, bonuses.of_group, g));
            } else {
                return -1;
            }
        }
        const int lane = pop_lane(tiles);
        limit = from_lane(limits, lane);
        return group * GROUP + lane;
    }
};

struct ColumnSearch {
    TileSearch tiles;
    int taken = 0, found = 0;

    // Gives each lane a column k, or -1, packed from as many tiles as it takes. False at the end.
    template <class Needed>
    INLINE bool next(const Field& field, Batch& batch, const Bonuses& bonuses, Needed needed, int& k) {
        const auto least = [&](double limit) { return fmax(needed(limit), NO_OFFER); };
        double limit;
        for (int tile; found - taken < 32 && (tile = tiles.next(field, batch, bonuses, least, limit)) >= 0;) {
            const bool hot = bonuses.of_column[tile * TILE + LANE] >= least(limit);
            const unsigned lanes = lanes_with(hot);
            if (hot) batch.queue[(found + lanes_before(lanes)) % 64] = tile * TILE + LANE;
            found += __popc(lanes);
        }
        __syncwarp();
        const int count = min(found - taken, 32);
        k = LANE < count ? batch.queue[(taken + LANE) % 64] : -1;
        taken += count;
        __syncwarp();
        return count > 0;
    }
};
