/* Barriers cut a block's run into phases. Two threads race if they touch the same bytes in one
 * phase, and either of them writes. So it is enough to remember each granule's latest accesses. */
#include "tests/gpu/emulator/shared.h"

#include "tests/gpu/emulator/block.h"
#include "tests/gpu/emulator/handles.h"
#include "tests/gpu/emulator/memory.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_SIZE = 228 * 1024, SEVERAL_THREADS = EMU_MAX_THREADS };

typedef struct {
    uint32_t write_phase, read_phase; /* 0 for never */
    uint32_t writer_fences;           /* how many proxy fences the writer had made by then */
    uint16_t writer, reader;          /* a thread's index; the reader may be SEVERAL_THREADS */
    uint16_t async_reads;             /* by wgmma, in flight */
    bool async_write;                 /* by cp.async, in flight */
} history;

typedef struct {
    history *first, *end;
} span;

typedef struct emu_async_access {
    span granules;
    int group;
} emu_async_access;

static uint8_t bytes[MAX_SIZE];
static history histories[MAX_SIZE];
static uint32_t block_size, phase;
static int granule_log2;

/* The proxy fences of each thread: so far, and up to the last barrier. */
static uint32_t fences[EMU_MAX_THREADS], fences_before_barrier[EMU_MAX_THREADS];

void emu_reset_shared(uint32_t size, int granule)
{
    block_size = size;
    granule_log2 = __builtin_ctz(granule);
    phase = 1;
    memset(bytes, EMU_JUNK, size);
    memset(histories, 0, ((size >> granule_log2) + 1) * sizeof *histories);
}

void emu_pass_barrier(void)
{
    phase++;
    memcpy(fences_before_barrier, fences, sizeof fences);
}

void emu_fence_async_proxy(void)
{
    fences[emu_current->index]++;
}

static span find_granules(uint32_t address, uint32_t size)
{
    uint32_t offset = address - EMU_SHARED_START;
    if (offset >= block_size || size > block_size - offset)
        emu_violation("%u bytes at offset %d are outside the %u bytes of shared memory", size,
                      (int)offset, block_size);
    if (address & (size - 1))
        emu_violation("shared offset %u is misaligned for %u bytes", offset, size);
    return (span){&histories[offset >> granule_log2],
                  &histories[((offset + size - 1) >> granule_log2) + 1]};
}

static int offset_of(const history *h)
{
    return (int)(h - histories) << granule_log2;
}

static void check_earlier_write(const history *h, int thread)
{
    if (h->async_write)
        emu_violation("race at shared offset %d with a cp.async of thread %d that is in flight",
                      offset_of(h), h->writer);
    if (h->write_phase == phase && h->writer != thread)
        emu_violation("race at shared offset %d, which thread %d wrote since the last barrier",
                      offset_of(h), h->writer);
}

static void check_earlier_reads(const history *h, int thread)
{
    if (h->async_reads)
        emu_violation("race at shared offset %d with a wgmma that is in flight", offset_of(h));
    if (h->read_phase == phase && h->reader != thread)
        emu_violation("race at shared offset %d, which another thread read since the last barrier",
                      offset_of(h));
}

static void record_read(history *h, int thread)
{
    h->reader = h->read_phase == phase && h->reader != thread ? SEVERAL_THREADS : thread;
    h->read_phase = phase;
}

static void record_write(history *h, int thread)
{
    h->writer = thread;
    h->write_phase = phase;
    h->writer_fences = fences[thread];
}

static const uint8_t *read_as(int thread, uint32_t address, uint32_t size)
{
    span granules = find_granules(address, size);
    for (history *h = granules.first; h < granules.end; h++) {
        check_earlier_write(h, thread);
        record_read(h, thread);
    }
    return &bytes[address - EMU_SHARED_START];
}

const uint8_t *emu_read_shared(uint32_t address, uint32_t size)
{
    return read_as(emu_current->index, address, size);
}

const uint8_t *emu_read_shared_as_warp(uint32_t address, uint32_t size)
{
    return read_as(SEVERAL_THREADS, address, size);
}

uint8_t *emu_write_shared(uint32_t address, uint32_t size)
{
    int thread = emu_current->index;
    span granules = find_granules(address, size);
    for (history *h = granules.first; h < granules.end; h++) {
        check_earlier_write(h, thread);
        check_earlier_reads(h, thread);
        record_write(h, thread);
    }
    return &bytes[address - EMU_SHARED_START];
}

void emu_clear_queue(emu_async_queue *queue)
{
    queue->count = queue->committed_groups = 0;
}

static void enqueue(emu_async_queue *queue, span granules)
{
    if (queue->count == queue->capacity) {
        queue->capacity = 2 * queue->capacity + 16;
        queue->accesses =
            emu_must(reallocarray(queue->accesses, queue->capacity, sizeof *queue->accesses));
    }
    queue->accesses[queue->count++] = (emu_async_access){granules, queue->committed_groups};
}

static void dequeue(emu_async_queue *queue, int pending_groups, void (*finish)(history *))
{
    int done = 0, first_pending = queue->committed_groups - pending_groups;
    for (; done < queue->count && queue->accesses[done].group < first_pending; done++) {
        span granules = queue->accesses[done].granules;
        for (history *h = granules.first; h < granules.end; h++)
            finish(h);
    }
    queue->count -= done;
    if (done)
        memmove(queue->accesses, queue->accesses + done, queue->count * sizeof *queue->accesses);
}

uint8_t *emu_start_async_write(emu_async_queue *queue, uint32_t address, uint32_t size)
{
    uint8_t *place = emu_write_shared(address, size);
    span granules = find_granules(address, size);
    for (history *h = granules.first; h < granules.end; h++)
        h->async_write = true;
    enqueue(queue, granules);
    return place;
}

static void finish_write(history *h)
{
    h->async_write = false;
    record_write(h, h->writer);
}

void emu_finish_async_writes(emu_async_queue *queue, int pending_groups)
{
    dequeue(queue, pending_groups, finish_write);
}

const uint8_t *emu_start_async_read(emu_async_queue *queue, uint32_t address, uint32_t size)
{
    span granules = find_granules(address, size);
    for (history *h = granules.first; h < granules.end; h++) {
        check_earlier_write(h, SEVERAL_THREADS);
        if (h->write_phase && h->writer_fences == fences_before_barrier[h->writer])
            emu_violation("thread %d wrote shared offset %d, but made no fence.proxy.async between "
                          "that and the barrier",
                          h->writer, offset_of(h));
        h->async_reads++;
    }
    enqueue(queue, granules);
    return &bytes[address - EMU_SHARED_START];
}

static void finish_read(history *h)
{
    h->async_reads--;
    record_read(h, SEVERAL_THREADS);
}

void emu_finish_async_reads(emu_async_queue *queue, int pending_groups)
{
    dequeue(queue, pending_groups, finish_read);
}
