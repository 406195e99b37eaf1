/* The objects that the driver hands out. They are listed, so that a stale handle gives an error and
 * a leaked one shows in the counters. */
#ifndef TESTS_GPU_EMULATOR_HANDLES_H
#define TESTS_GPU_EMULATOR_HANDLES_H

#include "tests/gpu/emulator/driver.h"

#include <stdbool.h>

typedef enum {
    EMU_MODULE,
    EMU_FUNCTION,
    EMU_STREAM,
    EMU_EVENT,
    EMU_GRAPH,
    EMU_EXECUTABLE_GRAPH,
    EMU_PINNED_MEMORY,
} emu_kind;

/* Returns `memory`, or ends the process if the allocation that gave it failed. */
void *emu_must(void *memory);

/* The object is zeroed. */
void *emu_new_handle(emu_kind kind, size_t size);
cu_result emu_free_handle(emu_kind kind, void *object);
bool emu_is_live(emu_kind kind, const void *object);

/* The bytes from `address` to the end of the object that holds it, or 0 if none does. */
size_t emu_bytes_left(emu_kind kind, uintptr_t address);

#endif
