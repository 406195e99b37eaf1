/* What the fuzz targets share. A target is NAME_fuzz.c, and NAME_seeds.py makes its first inputs.
 */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include "frontend/files/files.h"
#include "ir/context.h"

/* Each target defines this. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

typedef qcc_status (*fuzz_reader)(ir_context *ctx, fe_chunk input);

/* Calls `read` with a fresh context, whose allocator has only so much to give. Aborts if it fails
 * without a message or with an internal error, or if memory is still out once the context is freed.
 * Returns 0. */
int fuzz_run(fuzz_reader read, const uint8_t *data, size_t size);
/* How many inputs have gone all the way without an error. */
extern size_t fuzz_accepted_count;

/* Makes a file exist until the run ends. Readers can map no others, and get a copy on the heap,
 * where ASan sees a read past the end. The arguments must outlive the run's use of them. */
void fuzz_provide(const char *path, fe_chunk contents);

/* A file's chunks in one piece. */
fe_chunk fuzz_join(ir_arena *arena, fe_file file);

/* A hash of the input, out of which fuzz_choose takes numbers below `count`. */
uint64_t fuzz_choices(fe_chunk input);
int fuzz_choose(uint64_t *choices, int count);

/* Aborts, showing the context's last error. */
_Noreturn void fuzz_abort(const ir_context *ctx, const char *complaint);

#endif
