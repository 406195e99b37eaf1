/* A block's shared memory, with a race detector. Each access is made on behalf of emu_current, and
 * returns the place of the bytes on the host, or stops the kernel. */
#ifndef TESTS_GPU_EMULATOR_SHARED_H
#define TESTS_GPU_EMULATOR_SHARED_H

#include <stdint.h>

/* The address of the first byte. As on a GPU, the addresses below it belong to the system. */
enum { EMU_SHARED_START = 1024 };

/* Asynchronous accesses that have not been waited for, oldest first. */
typedef struct {
    struct emu_async_access *accesses;
    int count, capacity;
    int committed_groups; /* commit_group adds one */
} emu_async_queue;

void emu_clear_queue(emu_async_queue *queue);

/* Starts a block. Races are tracked in granules of 1, 2 or 4 bytes; no store may be narrower. */
void emu_reset_shared(uint32_t size, int granule);
void emu_pass_barrier(void);
void emu_fence_async_proxy(void);

const uint8_t *emu_read_shared(uint32_t address, uint32_t size);
uint8_t *emu_write_shared(uint32_t address, uint32_t size);

/* For ldmatrix, which reads on behalf of the whole warp. */
const uint8_t *emu_read_shared_as_warp(uint32_t address, uint32_t size);

/* For cp.async and wgmma. Their accesses last until a finish, which is wait_group: it ends all but
 * those of the `pending_groups` latest groups. */
uint8_t *emu_start_async_write(emu_async_queue *queue, uint32_t address, uint32_t size);
void emu_finish_async_writes(emu_async_queue *queue, int pending_groups);
const uint8_t *emu_start_async_read(emu_async_queue *queue, uint32_t address, uint32_t size);
void emu_finish_async_reads(emu_async_queue *queue, int pending_groups);

#endif
