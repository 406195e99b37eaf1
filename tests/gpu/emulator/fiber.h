/* Fibers: functions with their own stacks, which run until they yield. They switch without
 * swapcontext, whose system call would take most of a kernel's time. */
#ifndef TESTS_GPU_EMULATOR_FIBER_H
#define TESTS_GPU_EMULATOR_FIBER_H

#include <stdbool.h>

/* A fiber starts out zeroed, and keeps its stack for the life of the process. */
typedef struct {
    char *stack;
    void *stack_pointer; /* while it is suspended */
    void (*body)(void);
    bool finished;
} emu_fiber;

/* Makes the next resume call `body`. Any call that the fiber is in the middle of is abandoned. */
void emu_fiber_start(emu_fiber *fiber, void (*body)(void));

/* Runs a fiber until it yields or finishes. One fiber cannot resume another. */
void emu_fiber_resume(emu_fiber *fiber);
void emu_fiber_yield(void);

bool emu_inside_fiber(void);

#endif
