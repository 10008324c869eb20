// dense_step: one textbook iteration on n x n float32 matrices, fused as far as it can be.
//
// Layout  S, R, A: row-major. `before` holds each column's r(k,k) + sum over i != k of
//         max(0, r(i,k)) from the last call, and `after`, zeroed, gets the new ones. A lags by a call.
// Launch  a block of 1024 threads a row. It reads S, R and A and writes A, and then reads S and R
//         again, from the cache if it holds them, and writes R.
// Equals  `availabilities` and then `responsibilities` of gpuap/backends/dense.py, each damped.

struct TopTwo {
    float best, second;

    __device__ void take(float other_best, float other_second) {
        second = fmaxf(fmaxf(second, other_second), fminf(best, other_best));
        best = fmaxf(best, other_best);
    }

    __device__ void take_warp() {
        for (int step = 16; step; step /= 2) {
            const float other_best = __shfl_xor_sync(~0u, best, step);
            take(other_best, __shfl_xor_sync(~0u, second, step));
        }
    }
};

extern "C" __global__ void __launch_bounds__(1024)
dense_step(const float* __restrict__ S, float* __restrict__ R, float* __restrict__ A,
           const float* __restrict__ before, float* __restrict__ after, int n, float L) {
    __shared__ TopTwo of_warp[32];
    __shared__ int choice;
    const int i = blockIdx.x, lane = threadIdx.x % 32;
    const float LEAST = -3e38f;
    S += (long long)i * n, R += (long long)i * n, A += (long long)i * n;

    TopTwo own{LEAST, LEAST};
    int holder = 0;
#pragma unroll 4
    for (int k = threadIdx.x; k < n; k += blockDim.x) {
        const float fresh = k == i ? before[k] - R[k] : fminf(0, before[k] - fmaxf(0, R[k]));
        const float offer = S[k] + (A[k] = L * A[k] + (1 - L) * fresh);
        if (offer > own.best) holder = k;
        own.take(offer, LEAST);
    }
    TopTwo row = own;
    row.take_warp();
    if (lane == 0) of_warp[threadIdx.x / 32] = row;
    if (threadIdx.x == 0) choice = n;
    __syncthreads();
    row = lane < blockDim.x / 32 ? of_warp[lane] : TopTwo{LEAST, LEAST};
    row.take_warp();
    if (own.best == row.best) atomicMin(&choice, holder);
    __syncthreads();

#pragma unroll 4
    for (int k = threadIdx.x; k < n; k += blockDim.x) {
        const float r = R[k] = L * R[k] + (1 - L) * (S[k] - (k == choice ? row.second : row.best));
        if (r > 0 || k == i) atomicAdd(after + k, r);
    }
}
