/* Global memory. Its addresses are ones that the host cannot dereference. */
#ifndef TESTS_GPU_EMULATOR_MEMORY_H
#define TESTS_GPU_EMULATOR_MEMORY_H

#include "tests/gpu/emulator/driver.h"

#include <stdbool.h>

/* Fills fresh memory. It is large as an integer and as a float, so it cannot vanish in a sum. */
enum { EMU_JUNK = 0x7B };
#define EMU_JUNK_WORD UINT64_C(0x7B7B7B7B7B7B7B7B)

typedef struct {
    cu_address start;
    size_t size;
    uint8_t *bytes; /* on the host */
    bool written_by_kernel;
} emu_allocation;

/* The live allocation that holds all of the range, or NULL. */
emu_allocation *emu_find_allocation(cu_address address, size_t size);

cu_result emu_copy(cu_address to, cu_address from, size_t size);
cu_result emu_fill(cu_address to, uint8_t byte, size_t size);

#endif
