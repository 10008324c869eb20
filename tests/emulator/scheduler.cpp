// Runs a grid one block at a time, each thread a fiber that gives way only where it must wait.
// Blocks and threads take their turns in random order, so that a missing barrier shows.
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

#define EMULATOR_SCHEDULER
#include "cuda.h"

uint3 threadIdx, blockIdx, blockDim, gridDim;

namespace emulator {
constexpr int MAX_THREADS = 1024, SHARED_BYTES = 48 * 1024, GUARD_BYTES = 256;
constexpr int STACK_BYTES = 128 * 1024 + 320;  // not a round size, lest all stacks share cache sets
constexpr Bits POISON = 0x7F7F7F7F7F7F7F7F;

alignas(256) unsigned char dynamic_shared[SHARED_BYTES + GUARD_BYTES];
Bits block_serial;
int lane;

namespace {
struct Context { void* registers[5]; };
struct Thread {
    Context context;
    uint3 index;
    unsigned mask;  // with the next three, what it brought to a meeting of its warp
    int source, line;
    Bits value;
    Answer answer;
};
struct Warp { unsigned alive, waiting; };

Thread threads[MAX_THREADS];
Warp warps[MAX_THREADS / 32];
Context host;
int fibers, current, alive;
int ready[MAX_THREADS], ready_count;  // a stack, so that one warp runs as far ahead as it may
struct { int waiting[MAX_THREADS], count, line, votes, result; } barrier;
void (*body)();
std::minstd_rand generator;
char fault[256];

// Unlike swapcontext, these built-ins make no system call. They may not share a function.
[[noreturn, gnu::noinline]] void resume(Context& context) { __builtin_longjmp(context.registers, 1); }

// The context of the next ready thread, now made current; or the host's, if there is none.
Context& next() {
    if (!ready_count) return host;
    current = ready[--ready_count];
    lane = current % 32;
    threadIdx = threads[current].index;
    return threads[current].context;
}

[[gnu::noinline]] void give_way(Context& own) {
    if (!__builtin_setjmp(own.registers)) resume(next());
}

void release_block() {
    if (!barrier.count || barrier.count < alive) return;
    std::shuffle(barrier.waiting, barrier.waiting + barrier.count, generator);
    std::copy_n(barrier.waiting, barrier.count, ready + ready_count);
    ready_count += barrier.count;
    barrier.result = barrier.votes;
    barrier.count = barrier.votes = 0;
}

// Ends the meeting at which thread `member` waits, if all its living lanes have come.
void release_warp(int member) {
    Warp& warp = warps[member / 32];
    const unsigned group = threads[member].mask & warp.alive;
    if (group & ~warp.waiting) return;
    const int first = member & -32;
    Thread* lanes = threads + first;
    unsigned ballot = 0;
    for (int i = 0; i < 32; i++) {
        if (!(group >> i & 1)) continue;
        if (lanes[i].mask != threads[member].mask) return;  // it is at another meeting
        if (lanes[i].line != threads[member].line)
            fail("lanes meet at different places, lines %d and %d", lanes[i].line, threads[member].line);
        ballot |= unsigned(lanes[i].value != 0) << i;
    }
    const int scramble = generator() % 32;
    for (int turn = 0; turn < 32; turn++) {
        const int i = turn ^ scramble, source = lanes[i].source;
        if (!(group >> i & 1)) continue;
        lanes[i].answer = {group >> source & 1 ? lanes[source].value : POISON, ballot};
        ready[ready_count++] = first + i;
    }
    warp.waiting &= ~group;
}

// Nobody waits for a thread that has ended.
void end_thread() {
    Warp& warp = warps[current / 32];
    alive--;
    warp.alive &= ~(1u << lane);
    for (int i = 0; i < 32 && warp.waiting; i++)
        if (warp.waiting >> i & 1) release_warp(current - lane + i);
    release_block();
}

// A fiber serves the same thread of every block, so its stack is made once.
void fiber(int thread) {
    for (;;) {
        give_way(threads[thread].context);
        body();
        end_thread();
    }
}

[[gnu::noinline]] void start_fiber(int thread) {
    static char* stacks[MAX_THREADS];
    static ucontext_t context;
    if (!stacks[thread]) stacks[thread] = (char*)malloc(STACK_BYTES);
    getcontext(&context);
    context.uc_stack.ss_sp = stacks[thread] + thread % 61 * 64;
    context.uc_stack.ss_size = STACK_BYTES - 61 * 64;
    makecontext(&context, (void (*)())fiber, 1, thread);
    if (!__builtin_setjmp(host.registers)) setcontext(&context);
}

uint3 unravel(Bits index, uint3 extent) {
    return {unsigned(index % extent.x), unsigned(index / extent.x % extent.y),
            unsigned(index / extent.x / extent.y)};
}

void run_block(int size, unsigned shared_bytes) {
    block_serial++;
    memset(dynamic_shared, 0x7F, shared_bytes + GUARD_BYTES);
    for (int first = 0; first < size; first += 32)
        warps[first / 32] = {size - first >= 32 ? ~0u : (1u << (size - first)) - 1, 0};
    alive = ready_count = size;
    barrier.count = barrier.votes = 0;
    std::iota(ready, ready + size, 0);
    std::shuffle(ready, ready + size, generator);
    give_way(host);
    if (*fault) return;
    if (alive) snprintf(fault, sizeof fault, "deadlock: %d threads wait for others that never come", alive);
    const unsigned char* guard = dynamic_shared + shared_bytes;
    if (std::count(guard, guard + GUARD_BYTES, 0x7F) < GUARD_BYTES)
        snprintf(fault, sizeof fault, "wrote past the %u bytes of dynamic shared memory", shared_bytes);
}

void on_signal(int number) { fail(number == SIGFPE ? "integer division by zero" : "illegal address"); }
}

void fail(const char* format, ...) {
    va_list values;
    va_start(values, format);
    const int length = vsnprintf(fault, sizeof fault, format, values);
    va_end(values);
    snprintf(fault + length, sizeof fault - length, " (block %u, thread %d)", blockIdx.x, current);
    resume(host);
}

Answer meet_warp(unsigned mask, Bits value, int source, int line) {
    Thread& thread = threads[current];
    if (!(mask >> lane & 1)) fail("a lane is missing from its own mask on line %d", line);
    thread.mask = mask, thread.value = value, thread.source = source, thread.line = line;
    warps[current / 32].waiting |= 1u << lane;
    release_warp(current);
    give_way(thread.context);
    return thread.answer;
}

int meet_block(bool vote, int line) {
    if (barrier.count && barrier.line != line)
        fail("threads wait at different barriers, lines %d and %d", barrier.line, line);
    barrier.line = line;
    barrier.votes += vote;
    barrier.waiting[barrier.count++] = current;
    release_block();
    give_way(threads[current].context);
    return barrier.result;
}

const char* check_arguments(const char* kinds, const unsigned* sizes,
                            const char* wanted_kinds, const unsigned* wanted_sizes) {
    if (strlen(kinds) != strlen(wanted_kinds)) return "wrong number of arguments";
    for (int i = 0; kinds[i]; i++) {
        if (kinds[i] == wanted_kinds[i] && sizes[i] == wanted_sizes[i]) continue;
        snprintf(fault, sizeof fault, "argument %d is %c%u, but the kernel takes %c%u", i, kinds[i],
                 sizes[i], wanted_kinds[i], wanted_sizes[i]);
        return fault;
    }
    return nullptr;
}

// shape: the grid, the block, the bytes of dynamic shared memory, and a seed.
const char* run(const unsigned* shape, void (*kernel)()) {
    gridDim = {shape[0], shape[1], shape[2]};
    blockDim = {shape[3], shape[4], shape[5]};
    generator.seed(shape[7]);
    body = kernel;
    *fault = ready_count = 0;
    const int size = blockDim.x * blockDim.y * blockDim.z;
    for (; fibers < size; fibers++) start_fiber(fibers);
    for (int i = 0; i < size; i++) threads[i].index = unravel(i, blockDim);
    std::vector<Bits> blocks(Bits(gridDim.x) * gridDim.y * gridDim.z);
    std::iota(blocks.begin(), blocks.end(), 0);
    std::shuffle(blocks.begin(), blocks.end(), generator);

    struct sigaction handler = {}, outer[3];
    const int signals[] = {SIGSEGV, SIGBUS, SIGFPE};
    handler.sa_handler = on_signal;
    handler.sa_flags = SA_NODEFER;
    for (int i = 0; i < 3; i++) sigaction(signals[i], &handler, &outer[i]);
    for (size_t i = 0; i < blocks.size() && !*fault; i++) {
        blockIdx = unravel(blocks[i], gridDim);
        run_block(size, shape[6]);
    }
    for (int i = 0; i < 3; i++) sigaction(signals[i], &outer[i], nullptr);
    if (!*fault) return nullptr;
    fibers = 0;  // they were left in mid-kernel
    return fault;
}
}

// What g++'s sanitizer calls, in the place of its own library.
struct Place { const char* file; unsigned line, column; };
extern "C" void __ubsan_handle_out_of_bounds(Place* place, void*) {
    emulator::fail("index out of bounds on line %u", place->line);
}
extern "C" void __ubsan_handle_type_mismatch_v1(Place* place, void*) {
    emulator::fail("misaligned address on line %u", place->line);
}
