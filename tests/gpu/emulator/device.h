/* The emulated GPU's description, and the lock that guards all of the emulator's state. */
#ifndef TESTS_GPU_EMULATOR_DEVICE_H
#define TESTS_GPU_EMULATOR_DEVICE_H

#include "tests/gpu/emulator/driver.h"
#include "tests/gpu/emulator/emulator.h"

#include <stdbool.h>

extern emu_counters emu_counts;

/* Such as 86 for sm_86. It is 0 where there is no GPU. */
int emu_capability(void);
/* The most shared memory that a kernel can ask for, in bytes. */
int emu_shared_limit(void);

void emu_lock(void);
cu_result emu_unlock(cu_result result);
bool emu_lock_if_context_is_current(void);

/* The body of a driver call that needs a context: evaluates `call` under the lock. */
#define EMU_IN_CONTEXT(call) \
    (emu_lock_if_context_is_current() ? emu_unlock(call) : CU_INVALID_CONTEXT)

#endif
