// CUDA's device language in plain C++. Like NVRTC, it includes no standard header.
#pragma once

typedef decltype(sizeof 0) size_t;
typedef decltype((char*)0 - (char*)0) ptrdiff_t;
struct uint3 { unsigned x, y, z; };
typedef uint3 dim3;

#pragma GCC visibility push(hidden)
extern uint3 threadIdx, blockIdx, blockDim, gridDim;

namespace emulator {
typedef unsigned long long Bits;
struct Answer { Bits value; unsigned ballot; };

// The scheduler's interface.
extern unsigned char dynamic_shared[];
extern Bits block_serial;
extern int lane;
[[noreturn]] void fail(const char* format, ...);
const char* run(const unsigned* shape, void (*body)());
const char* check_arguments(const char* kinds, const unsigned* sizes,
                            const char* wanted_kinds, const unsigned* wanted_sizes);
// Waits for the lanes in `mask`. Gives lane `source`'s value, and the lanes whose value is not 0.
Answer meet_warp(unsigned mask, Bits value, int source, int line);
// Waits for the block. Gives the number of threads whose `vote` is true.
int meet_block(bool vote, int line);
}
#pragma GCC visibility pop

#ifndef EMULATOR_SCHEDULER
#define __global__
#define __device__
#define __host__
#define __constant__
#define __forceinline__ inline
#define __noinline__
#define __grid_constant__
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
constexpr int warpSize = 32;

namespace emulator {
template <class To, class From> To bit_cast(From from) {
    To to{};
    __builtin_memcpy(&to, &from, sizeof to < sizeof from ? sizeof to : sizeof from);
    return to;
}

// Shared memory starts each block as garbage.
struct Poison {
    Poison(const volatile void* memory, size_t size, Bits& last_block) {
        if (last_block != block_serial) __builtin_memset((void*)memory, 0x7F, size);
        last_block = block_serial;
    }
};
#define EMULATOR_POISON(name) \
    static emulator::Bits name##_block_; emulator::Poison name##_poison_(&name, sizeof name, name##_block_);

template <class T> constexpr char kind = __is_class(T) ? 's' : 'i';
template <class T> constexpr char kind<T*> = 'p';
template <> constexpr char kind<float> = 'f';
template <> constexpr char kind<double> = 'f';

inline const char** arguments;
template <class T> T argument(int index) {
    T value;
    __builtin_memcpy((void*)&value, arguments[index], sizeof value);
    return value;
}

template <auto kernel, class = decltype(kernel)> struct Entry;
template <auto kernel, class... Parameter> struct Entry<kernel, void (*)(Parameter...)> {
    template <int... index> static void body() { kernel(argument<Parameter>(index)...); }
    template <int count = sizeof...(Parameter)>
    static const char* launch(const unsigned* shape, const char* kinds, const unsigned* sizes) {
        const char wanted_kinds[] = {kind<Parameter>..., 0};
        const unsigned wanted_sizes[] = {sizeof(Parameter)..., 0};
        const char* fault = check_arguments(kinds, sizes, wanted_kinds, wanted_sizes);
        return fault ? fault : run(shape, body<__integer_pack(count)...>);
    }
};
#define EMULATOR_ENTRY(name, max_threads, ...)                                                  \
    extern "C" __attribute__((visibility("default"))) const char* launch_##name(                \
        const unsigned* shape, const char* kinds, const unsigned* sizes, const char** values) { \
        if (shape[3] * shape[4] * shape[5] > (max_threads)) return "beyond its launch bounds";  \
        emulator::arguments = values;                                                           \
        return emulator::Entry<name>::launch(shape, kinds, sizes);                              \
    }

template <class T> T shuffle(unsigned mask, T value, int source, int line) {
    static_assert(!__is_class(T) && kind<T> != 'p', "only numbers can be shuffled");
    return bit_cast<T>(meet_warp(mask, bit_cast<Bits>(value), source, line).value);
}

// CUDA's conversions saturate.
template <class Integer> Integer saturate(double x) {
    constexpr bool is_signed = Integer(-1) < 0;
    constexpr Integer low = is_signed ? Integer(1ull << (8 * sizeof(Integer) - 1)) : 0, high = ~low;
    if (x != x) return sizeof(Integer) == 8 ? Integer(1ull << 63) : 0;
    return x <= double(low) ? low : x >= double(high) ? high : Integer(x);
}
}

// Barriers, votes and shuffles. The line tells apart threads that meet at different places.
#define _AT_LINE int line = __builtin_LINE()
inline void __syncthreads(_AT_LINE) { emulator::meet_block(false, line); }
inline int __syncthreads_count(int vote, _AT_LINE) { return emulator::meet_block(vote, line); }
inline int __syncthreads_or(int vote, _AT_LINE) { return emulator::meet_block(vote, line) > 0; }
inline int __syncthreads_and(int vote, _AT_LINE) { return emulator::meet_block(!vote, line) == 0; }
inline void __syncwarp(unsigned mask = ~0u) { emulator::meet_warp(mask, 0, 0, 0); }
inline void __threadfence() {}
inline void __threadfence_block() {}
inline void __trap() { emulator::fail("trap"); }
inline unsigned __ballot_sync(unsigned mask, int vote, _AT_LINE) {
    return emulator::meet_warp(mask, vote != 0, 0, line).ballot;
}
inline int __any_sync(unsigned mask, int vote, _AT_LINE) { return !!__ballot_sync(mask, vote, line); }
inline int __all_sync(unsigned mask, int vote, _AT_LINE) { return !__ballot_sync(mask, !vote, line); }
#define _SHUFFLE(name, source)                                                       \
    template <class T> T name(unsigned mask, T value, int by, int width = 32, _AT_LINE) { \
        const int lane = emulator::lane, first = lane & -width, end = first + width; \
        return emulator::shuffle(mask, value, source, line);                        \
    }
_SHUFFLE(__shfl_sync, first + (by & (width - 1)))
_SHUFFLE(__shfl_up_sync, lane - by >= first ? lane - by : lane)
_SHUFFLE(__shfl_down_sync, lane + by < end ? lane + by : lane)
_SHUFFLE(__shfl_xor_sync, (lane ^ by) < end ? lane ^ by : lane)

// Atomics, for just the types that CUDA has: there is no atomicAdd for a signed long long.
#define _ATOMIC(name, T, update) \
    inline T name(T* address, T value) { T old = *address; *address = update; return old; }
#define _ORDERED_ATOMICS(T)                              \
    _ATOMIC(atomicMax, T, old > value ? old : value)     \
    _ATOMIC(atomicMin, T, old < value ? old : value)     \
    _ATOMIC(atomicAnd, T, old & value) _ATOMIC(atomicOr, T, old | value) _ATOMIC(atomicXor, T, old ^ value)
#define _INTEGER_ATOMICS(T)                                                                      \
    _ORDERED_ATOMICS(T) _ATOMIC(atomicAdd, T, emulator::Bits(old) + value) _ATOMIC(atomicExch, T, value) \
    inline T atomicCAS(T* address, T expected, T value) {                                       \
        return *address == expected ? atomicExch(address, value) : *address;                    \
    }
_INTEGER_ATOMICS(int) _INTEGER_ATOMICS(unsigned) _INTEGER_ATOMICS(unsigned long long)
_ORDERED_ATOMICS(long long)
_ATOMIC(atomicSub, int, old - value) _ATOMIC(atomicSub, unsigned, old - value)
_ATOMIC(atomicInc, unsigned, old >= value ? 0 : old + 1) _ATOMIC(atomicExch, float, value)
_ATOMIC(atomicAdd, float, old + value) _ATOMIC(atomicAdd, double, old + value)

// Bits.
template <class T> T __ldg(const T* address) { return *address; }
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline unsigned __umulhi(unsigned a, unsigned b) { return emulator::Bits(a) * b >> 32; }
inline emulator::Bits __umul64hi(emulator::Bits a, emulator::Bits b) { return __uint128_t(a) * b >> 64; }
#define _BIT_CAST(name, To, From) inline To name(From x) { return emulator::bit_cast<To>(x); }
_BIT_CAST(__longlong_as_double, double, long long) _BIT_CAST(__double_as_longlong, long long, double)
_BIT_CAST(__int_as_float, float, int) _BIT_CAST(__float_as_int, int, float)
_BIT_CAST(__uint_as_float, float, unsigned) _BIT_CAST(__float_as_uint, unsigned, float)

// Mathematics.
#define _MATH(name, PARAMETERS, ...)                                                        \
    inline double name(PARAMETERS(double)) { return __builtin_##name(__VA_ARGS__); }       \
    inline float name(PARAMETERS(float)) { return __builtin_##name##f(__VA_ARGS__); }      \
    inline float name##f(PARAMETERS(float)) { return __builtin_##name##f(__VA_ARGS__); }
#define _ONE(T) T x
#define _TWO(T) T x, T y
#define _THREE(T) T x, T y, T z
#define _SCALED(T) T x, int y
#define _UNARY(name) _MATH(name, _ONE, x)
#define _BINARY(name) _MATH(name, _TWO, x, y)
_UNARY(sqrt) _UNARY(cbrt) _UNARY(fabs) _UNARY(exp) _UNARY(exp2) _UNARY(expm1) _UNARY(log) _UNARY(log2)
_UNARY(log10) _UNARY(log1p) _UNARY(sin) _UNARY(cos) _UNARY(tan) _UNARY(asin) _UNARY(acos) _UNARY(atan)
_UNARY(tanh) _UNARY(floor) _UNARY(ceil) _UNARY(trunc) _UNARY(round) _UNARY(rint) _UNARY(nearbyint)
_BINARY(pow) _BINARY(atan2) _BINARY(hypot) _BINARY(fmod) _BINARY(copysign) _BINARY(nextafter)
_BINARY(fmax) _BINARY(fmin) _MATH(fma, _THREE, x, y, z) _MATH(ldexp, _SCALED, x, y) _MATH(scalbn, _SCALED, x, y)
#define _REAL(T)                                                                             \
    inline T max(T x, T y) { return fmax(x, y); } inline T min(T x, T y) { return fmin(x, y); } \
    inline T abs(T x) { return fabs(x); } inline T rsqrt(T x) { return 1 / sqrt(x); }       \
    inline bool isnan(T x) { return x != x; } inline bool isinf(T x) { return __builtin_isinf(x); } \
    inline bool isfinite(T x) { return __builtin_isfinite(x); }                             \
    inline bool signbit(T x) { return __builtin_signbit(x); }                               \
    inline long long llrint(T x) { return emulator::saturate<long long>(rint(x)); }
_REAL(float) _REAL(double)
inline float rsqrtf(float x) { return rsqrt(x); }
#define _MIN_MAX(A, B)                                                                       \
    inline auto max(A x, B y) { return x > y ? x : y; } inline auto min(A x, B y) { return x < y ? x : y; }
#define _WHOLE(T)                                                                            \
    _MIN_MAX(T, T) _MIN_MAX(unsigned T, unsigned T) _MIN_MAX(T, unsigned T) _MIN_MAX(unsigned T, T) \
    inline T abs(T x) { return x < 0 ? -x : x; }
_WHOLE(int) _WHOLE(long) _WHOLE(long long) _MIN_MAX(float, double) _MIN_MAX(double, float)

// Arithmetic and conversions with a stated rounding.
#define _NEAREST(prefix, T)                                                                  \
    inline T prefix##add_rn(T x, T y) { return x + y; } inline T prefix##sub_rn(T x, T y) { return x - y; } \
    inline T prefix##mul_rn(T x, T y) { return x * y; } inline T prefix##div_rn(T x, T y) { return x / y; } \
    inline T prefix##sqrt_rn(T x) { return sqrt(x); }
_NEAREST(__d, double) _NEAREST(__f, float)
inline double __fma_rn(double x, double y, double z) { return fma(x, y, z); }
inline float __fmaf_rn(float x, float y, float z) { return fma(x, y, z); }
inline double __ll2double_rn(long long x) { return x; }
inline double __ull2double_rn(unsigned long long x) { return x; }
inline float __double2float_rn(double x) { return x; }
inline float __double2float_ru(double x) { float y = x; return y < x ? nextafterf(y, __builtin_inff()) : y; }
inline float __double2float_rd(double x) { return -__double2float_ru(-x); }
#define _ROUNDED(name, To, From, how) inline To name(From x) { return emulator::saturate<To>(how(x)); }
#define _CONVERSIONS(name, To, From)                                       \
    _ROUNDED(name##_rn, To, From, rint) _ROUNDED(name##_rz, To, From, trunc) \
    _ROUNDED(name##_ru, To, From, ceil) _ROUNDED(name##_rd, To, From, floor)
_CONVERSIONS(__double2ll, long long, double) _CONVERSIONS(__double2ull, unsigned long long, double)
_CONVERSIONS(__double2int, int, double) _CONVERSIONS(__float2ll, long long, float)
_CONVERSIONS(__float2int, int, float)

#define _VECTOR2(T) struct alignas(2 * sizeof(T)) T##2 { T x, y; }; \
    inline T##2 make_##T##2(T x, T y) { return {x, y}; }
#define _VECTOR4(T) struct alignas(16) T##4 { T x, y, z, w; }; \
    inline T##4 make_##T##4(T x, T y, T z, T w) { return {x, y, z, w}; }
_VECTOR2(int) _VECTOR2(float) _VECTOR2(double) _VECTOR4(int) _VECTOR4(float)

extern "C" int printf(const char*, ...);
#endif
