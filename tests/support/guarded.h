/* Memory beside pages that fault. Sanitizers cannot see what generated code reads and writes. */
#ifndef TESTS_SUPPORT_GUARDED_H
#define TESTS_SUPPORT_GUARDED_H

#include "ir/support/arena.h"

/* Its blocks end at a guard page, as nearly as their alignment allows, and start full of NaNs. */
rt_allocator test_guarded_allocator(void);

/* Memory that ends, or else starts, exactly at a guard page. It lives as long as the arena. */
qcc_buffer test_guarded_buffer(ir_arena *arena, size_t size, bool at_end);

/* A copy of a tensor's elements in such memory, which cannot be written. */
qcc_array test_guarded_array(ir_arena *arena, const rt_tensor *tensor, bool at_end);

#endif
