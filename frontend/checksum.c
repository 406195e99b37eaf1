#include "frontend/checksum.h"

#include <inttypes.h>
#include <stdio.h>

#define XXH_INLINE_ALL /* So that a hash's state needs no allocation. */
#include <xxhash.h>

enum { BLOCK_SIZE = 4 << 20 };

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

fe_checksum fe_sum_mapped(fe_chunk bytes, const rt_mapping *mapping)
{
    XXH3_state_t state;
    XXH3_64bits_reset(&state);
    const uint8_t *start = bytes.data;
    for (size_t done = 0; done < bytes.size;) {
        size_t size = (size_t)rt_min(BLOCK_SIZE, (int64_t)(bytes.size - done));
        XXH3_64bits_update(&state, start + done, size);
        done += size;
        if (mapping)
            rt_mapping_evict(mapping, mapping->data, (size_t)(start + done - mapping->data));
    }
    return digest(&state);
}
