#include "tests/gpu/emulator/block.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

emu_thread *emu_current;
unsigned emu_block_index[2];

static emu_warp warps[EMU_MAX_THREADS / EMU_LANES];
static emu_launch current_launch;
static bool violated;
static jmp_buf stop_kernel;

void emu_violation(const char *format, ...)
{
    char cause[200];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    fprintf(stderr, "emulated GPU: kernel %s, block (%u, %u), thread %d, `%s`: %s\n",
            current_launch.kernel, emu_block_index[0], emu_block_index[1], emu_current->index,
            emu_current->instruction->text, cause);
    violated = true;
    if (emu_inside_fiber())
        emu_fiber_yield(); /* for good: run_lane makes the jump, from the stack that it leads to */
    longjmp(stop_kernel, 1);
}

void emu_execute(const emu_instruction *instruction, uint64_t *operands, uint64_t predicate)
{
    if (!predicate)
        return;
    emu_current->instruction = instruction;
    if (instruction->opcode->run) {
        instruction->opcode->run(instruction, operands);
    } else {
        emu_current->operands = operands;
        emu_fiber_yield();
    }
}

static void run_thread(void)
{
    current_launch.code->entry(current_launch.parameters);
    emu_current->operands = NULL;
}

static bool is_alive(const emu_thread *thread)
{
    return thread->index < (int)current_launch.threads && !thread->fiber.finished;
}

static void run_lane(emu_thread *lane)
{
    emu_current = lane;
    emu_fiber_resume(&lane->fiber);
    if (violated)
        longjmp(stop_kernel, 1);
}

/* Runs each lane up to a collective instruction. Returns one that waits there, or NULL if they have
 * all returned. */
static emu_thread *gather_lanes(emu_warp *warp)
{
    emu_thread *first = NULL;
    for (emu_thread *lane = warp->lanes; lane < warp->lanes + EMU_LANES; lane++) {
        if (is_alive(lane))
            run_lane(lane);
        if (!is_alive(lane))
            continue;
        if (!first)
            first = lane;
        if (lane->instruction != first->instruction)
            emu_violation("deadlock: thread %d of the same warp waits elsewhere, at `%s`",
                          first->index, first->instruction->text);
    }
    return first;
}

static void run_to_barrier(emu_warp *warp)
{
    warp->at_barrier = false;
    while (!warp->at_barrier && (emu_current = gather_lanes(warp))) {
        warp->instruction = emu_current->instruction;
        warp->instruction->opcode->run_warp(warp);
    }
}

static void start_warp(emu_warp *warp, int index)
{
    warp->index = index;
    emu_clear_queue(&warp->matrix_reads);
    for (int i = 0; i < EMU_LANES; i++) {
        emu_thread *lane = &warp->lanes[i];
        lane->index = index * EMU_LANES + i;
        lane->operands = NULL;
        lane->is_early = current_launch.starts_early;
        emu_clear_queue(&lane->copies);
        if (lane->index < (int)current_launch.threads)
            emu_fiber_start(&lane->fiber, run_thread);
    }
}

static void run_block(int granule)
{
    int warp_count = ((int)current_launch.threads + EMU_LANES - 1) / EMU_LANES;
    emu_reset_shared(current_launch.shared_bytes, granule);
    for (int i = 0; i < warp_count; i++)
        start_warp(&warps[i], i);
    for (bool waiting = true; waiting; emu_pass_barrier()) {
        waiting = false;
        for (int i = 0; i < warp_count; i++) {
            run_to_barrier(&warps[i]);
            waiting |= warps[i].at_barrier;
        }
    }
}

/* The size of the kernel's narrowest store to shared memory, up to 4 bytes. */
static int narrowest_store(const emu_code *code)
{
    int bytes = 4;
    for (const emu_instruction *i = code->instructions; i; i = i->next)
        if (i->opcode->variant < bytes && strstr(i->opcode->name, "st.shared"))
            bytes = i->opcode->variant;
    return bytes;
}

static void run_grid(void)
{
    int granule = narrowest_store(current_launch.code);
    for (emu_block_index[1] = 0; emu_block_index[1] < current_launch.grid[1]; emu_block_index[1]++)
        for (emu_block_index[0] = 0; emu_block_index[0] < current_launch.grid[0];
             emu_block_index[0]++)
            run_block(granule);
}

bool emu_run_kernel(const emu_launch *launch)
{
    current_launch = *launch;
    violated = false;
    if (setjmp(stop_kernel) == 0)
        run_grid();
    return !violated;
}
