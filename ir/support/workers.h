/* Threads for the compiler's own loops over weights. */
#ifndef QCC_IR_SUPPORT_WORKERS_H
#define QCC_IR_SUPPORT_WORKERS_H

#include "ir/context.h"

/* Lends the context a pool of threads until `arena` is freed, unless it has one. */
void ir_lend_threads(ir_context *ctx, ir_arena *arena, rt_threads threads);
/* Workers are numbered below this, which is at least 1. */
int ir_workers(const ir_context *ctx);

/* Deals with the items from `first` up to `end`. It may not allocate, since that can jump. */
typedef void (*ir_work_fn)(void *data, int64_t first, int64_t end, int worker);
/* Has `fn` deal with each of `count` items once, in any order. An item is a loop over about
 * `elements` elements. */
void ir_share_work(const ir_context *ctx, int64_t count, int64_t elements, ir_work_fn fn,
                   void *data);

#endif
