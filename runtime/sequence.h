/* A sequence is one text in a decoder: the keys and values of its tokens so far.
 *
 * A decoder is a plan that the pass `find-caches` has made. A run of it appends new tokens to the
 * caches of some sequences, in place. Only a sequence's length says how much of a cache counts, and
 * that changes after the last run has succeeded. So a failure loses nothing, and going back is
 * free. */
#ifndef QCC_RUNTIME_SEQUENCE_H
#define QCC_RUNTIME_SEQUENCE_H

#include "runtime/context.h"

/* The names of a decoder's inputs. "past" and "memory" have no elements, only a size. Any other
 * inputs are the keys and values of an encoder's result, its *memory*: whole in the first run, and
 * empty after that. */
#define RT_TOKENS_PORT "tokens" /* i64[sequences, tokens] */
#define RT_PAST_PORT "past"     /* u8[the longest sequence's length, 0] */
#define RT_MEMORY_PORT "memory" /* u8[the memory's length, 0] */
#define RT_LENGTHS_PORT                                                      \
    "lengths" /* i64[sequences, 1]; only if lengths may differ within a run. \
               */

/* The keys and values that one attention keeps. Pages never move, so growing copies nothing. */
typedef struct rt_key_cache {
    char **pages;
    int64_t page_count, page_size;
} rt_key_cache;

struct qcc_sequence {
    const rt_program *program;
    rt_allocator allocator;
    int64_t length;
    int64_t position; /* During a feed: the length, plus the tokens that earlier runs have taken. */
    rt_key_cache *caches;
    int64_t cache_count;

    int64_t memory_length; /* RT_NONE until a decoder that needs a memory has one. */
    rt_tensor **memory; /* The encoder's memory, by input, until a feed has put it in the caches. */
    rt_tensor *logits[2]; /* The last feed's logits, and room for the next feed's. */
    qcc_array logits_array;
};

qcc_status rt_sequence_new(rt_allocator allocator, const rt_program *program, rt_sequence **out,
                           qcc_error *error);
void rt_sequence_free(rt_sequence *sequence);
qcc_status rt_sequence_truncate(rt_sequence *sequence, int64_t length, qcc_error *error);
qcc_status rt_sequence_set_memory(rt_sequence *sequence, const qcc_array *arrays, size_t count,
                                  qcc_error *error);
/* The logits of the sequence's last token; NULL if it has none. */
const qcc_array *rt_sequence_logits(const rt_sequence *sequence);
/* Appends `length` tokens to each sequence. */
qcc_status rt_feed(rt_context *context, rt_sequence *const *sequences, size_t count,
                   const int64_t *tokens, size_t length, qcc_error *error);

/* ---- For a feed and its drivers ---- */

bool rt_is_port(const rt_plan *plan, int input, const char *name);
bool rt_is_memory_port(const rt_plan *plan, int input);
void rt_forget_memory(rt_sequence *sequence);
/* Gives cache number `index` at least `pages` pages. */
qcc_status rt_reserve_pages(rt_sequence *sequence, int64_t index, int64_t pages, int64_t page_size,
                            qcc_error *error);

#endif
