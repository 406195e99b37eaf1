#include "tests/gpu/emulator/fiber.h"

#include "tests/gpu/emulator/handles.h"

#include <string.h>
#include <sys/mman.h>

/* Unoptimized kernels have large frames, but only the pages that they touch take memory. */
enum { STACK_SIZE = 1 << 20, GUARD_SIZE = 1 << 16 };

/* The tops of stacks are staggered, or they would all compete for the same sets of the cache. */
enum { STAGGER_STEP = 17 * 64, STAGGER_STEPS = 64 };

/* Pushes the registers that a callee must preserve, stores the stack pointer in `*from`, and pops
 * the registers from `to`. A switch_frame is what it pushes. */
void emu_switch_stack(void **from, void *to);

#define DEFINE_SWITCH(code)                                             \
    __asm__(".pushsection .text\n.p2align 4\n.globl emu_switch_stack\n" \
            ".hidden emu_switch_stack\nemu_switch_stack:\n" code ".popsection")

#if defined(__x86_64__)
typedef struct {
    uint64_t registers[6];
    void (*resume_at)(void);
    uint64_t return_address; /* A function expects one on the stack when it starts. */
} switch_frame;

DEFINE_SWITCH("push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
              "mov %rsp, (%rdi); mov %rsi, %rsp\n"
              "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
              "pop %rax; jmp *%rax\n"); /* A ret would always be mispredicted. */
#elif defined(__aarch64__)
typedef struct {
    uint64_t registers[19];
    void (*resume_at)(void);
} switch_frame;

DEFINE_SWITCH("sub sp, sp, 160\n"
              "stp d8, d9, [sp]; stp d10, d11, [sp, 16]; stp d12, d13, [sp, 32]\n"
              "stp d14, d15, [sp, 48]; stp x19, x20, [sp, 64]; stp x21, x22, [sp, 80]\n"
              "stp x23, x24, [sp, 96]; stp x25, x26, [sp, 112]; stp x27, x28, [sp, 128]\n"
              "stp x29, x30, [sp, 144]\n"
              "mov x2, sp; str x2, [x0]; mov sp, x1\n"
              "ldp d8, d9, [sp]; ldp d10, d11, [sp, 16]; ldp d12, d13, [sp, 32]\n"
              "ldp d14, d15, [sp, 48]; ldp x19, x20, [sp, 64]; ldp x21, x22, [sp, 80]\n"
              "ldp x23, x24, [sp, 96]; ldp x25, x26, [sp, 112]; ldp x27, x28, [sp, 128]\n"
              "ldp x29, x30, [sp, 144]\n"
              "add sp, sp, 160; ret\n");
#else
#error "Fibers need a stack switch for this architecture."
#endif

/* AddressSanitizer must be told of each switch. Its functions are null where it is not loaded. */
/* NOLINTBEGIN(bugprone-reserved-identifier) */
__attribute__((weak)) void __sanitizer_start_switch_fiber(void **state, const void *stack,
                                                          size_t size);
__attribute__((weak)) void __sanitizer_finish_switch_fiber(void *state, const void **old_stack,
                                                           size_t *old_size);
__attribute__((weak)) void __asan_unpoison_memory_region(const volatile void *start, size_t size);
/* NOLINTEND(bugprone-reserved-identifier) */

static emu_fiber *running;

/* The caller of emu_fiber_resume. */
static struct {
    void *stack_pointer;
    const void *stack;
    size_t stack_size;
} resumer;

static void run_bodies(void)
{
    if (__sanitizer_finish_switch_fiber)
        __sanitizer_finish_switch_fiber(NULL, &resumer.stack, &resumer.stack_size);
    for (;;) {
        running->body();
        running->finished = true;
        emu_fiber_yield();
    }
}

static char *map_stack(void)
{
    char *guard = mmap(NULL, GUARD_SIZE + STACK_SIZE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    emu_must(guard == MAP_FAILED ? NULL : guard); /* NOLINT(performance-no-int-to-ptr) */
    mprotect(guard, GUARD_SIZE, PROT_NONE);
    return guard + GUARD_SIZE;
}

static void reset_stack(emu_fiber *fiber)
{
    static size_t resets;
    if (!fiber->stack)
        fiber->stack = map_stack();
    else if (__asan_unpoison_memory_region)
        __asan_unpoison_memory_region(fiber->stack, STACK_SIZE);
    char *top = fiber->stack + STACK_SIZE - resets++ % STAGGER_STEPS * STAGGER_STEP;
    switch_frame frame = {.resume_at = run_bodies};
    fiber->stack_pointer = memcpy(top - sizeof frame, &frame, sizeof frame);
}

void emu_fiber_start(emu_fiber *fiber, void (*body)(void))
{
    if (!fiber->finished)
        reset_stack(fiber);
    fiber->body = body;
    fiber->finished = false;
}

void emu_fiber_resume(emu_fiber *fiber)
{
    void *sanitizer_state = NULL;
    running = fiber;
    if (__sanitizer_start_switch_fiber)
        __sanitizer_start_switch_fiber(&sanitizer_state, fiber->stack, STACK_SIZE);
    emu_switch_stack(&resumer.stack_pointer, fiber->stack_pointer);
    if (__sanitizer_finish_switch_fiber)
        __sanitizer_finish_switch_fiber(sanitizer_state, NULL, NULL);
    running = NULL;
}

void emu_fiber_yield(void)
{
    if (!__sanitizer_start_switch_fiber || !__sanitizer_finish_switch_fiber) {
        emu_switch_stack(&running->stack_pointer, resumer.stack_pointer);
        return;
    }
    void *sanitizer_state;
    __sanitizer_start_switch_fiber(&sanitizer_state, resumer.stack, resumer.stack_size);
    emu_switch_stack(&running->stack_pointer, resumer.stack_pointer);
    __sanitizer_finish_switch_fiber(sanitizer_state, &resumer.stack, &resumer.stack_size);
}

bool emu_inside_fiber(void)
{
    return running != NULL;
}
