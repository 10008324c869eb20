// What a warp does together. All 32 lanes must make each of these calls.
//
// Kernels run in blocks of WARPS warps that share no work, so none needs a block's barrier.
// The lanes of a warp hold equal copies of a row's numbers, and lane 0 writes them.

typedef long long Offset;  // into a pool or a matrix, which can outgrow 32 bits

#define INF __longlong_as_double(0x7FF0000000000000LL)
#define LANE int(threadIdx.x % 32)
#define WARP int(threadIdx.x / 32)
#define INLINE __device__ __forceinline__
// The blocks that a multiprocessor must hold. Left to choose, the compiler spills to fit more.
#define WARP_BLOCKS(resident) __launch_bounds__(32 * WARPS, resident)

constexpr unsigned ALL = ~0u;

INLINE int warp_index() { return blockIdx.x * WARPS + WARP; }
INLINE unsigned lanes_with(bool vote) { return __ballot_sync(ALL, vote); }
INLINE int first_lane(unsigned lanes) { return __ffs(lanes) - 1; }
INLINE int lanes_before(unsigned lanes) { return __popc(lanes & ((1u << LANE) - 1)); }
template <class T> INLINE T from_lane(T value, int lane) { return __shfl_sync(ALL, value, lane); }

// Removes the first of some lanes, and returns it.
INLINE int pop_lane(unsigned& lanes) {
    const int lane = first_lane(lanes);
    lanes &= lanes - 1;
    return lane;
}

INLINE double warp_max(double x) {
    for (int step = 16; step; step /= 2) x = fmax(x, __shfl_xor_sync(ALL, x, step));
    return x;
}

// The order of the additions is fixed, and all lanes get the same bits.
template <class T> INLINE T warp_sum(T x) {
    for (int step = 16; step; step /= 2) x += __shfl_xor_sync(ALL, x, step);
    return x;
}

// Returns the old total. Unlike a sum of floats, the new one does not depend on who comes first.
INLINE long long add_to(long long* total, long long amount) {
    return atomicAdd((unsigned long long*)total, (unsigned long long)amount);
}

// Takes `count` places at the end of a pool for the warp, and returns the first.
INLINE Offset claim(long long* used, int count) {
    return from_lane(LANE == 0 ? add_to(used, count) : 0LL, 0);
}

// A distance, after one more feature.
INLINE double with_gap(double d, double gap) { return MANHATTAN ? d + fabs(gap) : fma(gap, gap, d); }
