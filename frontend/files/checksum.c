#include "frontend/files/checksum.h"

#include <inttypes.h>
#include <stdio.h>

#define XXH_INLINE_ALL /* Puts a hash's state on the stack. */
#include <xxhash.h>

static fe_checksum digest(const XXH3_state_t *state)
{
    fe_checksum sum;
    snprintf(sum.digits, sizeof sum.digits, "%016" PRIx64, (uint64_t)XXH3_64bits_digest(state));
    return sum;
}

fe_checksum fe_sum_chunks(const fe_chunk *chunks, size_t count)
{
    XXH3_state_t state;
    XXH3_64bits_reset(&state);
    for (size_t i = 0; i < count; i++)
        XXH3_64bits_update(&state, chunks[i].data, chunks[i].size);
    return digest(&state);
}

qcc_status fe_sum_file(fe_reader *file, size_t offset, fe_checksum *out, qcc_error *error)
{
    XXH3_state_t state;
    XXH3_64bits_reset(&state);
    void *block = ir_alloc(file->arena, (size_t)rt_min(FE_READ_BLOCK, (int64_t)file->size), 1);
    for (; offset < file->size; offset += FE_READ_BLOCK) {
        size_t size = (size_t)rt_min(FE_READ_BLOCK, (int64_t)(file->size - offset));
        RT_TRY(fe_read_part(file, offset, block, size, error));
        XXH3_64bits_update(&state, block, size);
    }
    *out = digest(&state);
    return QCC_OK;
}
