/* What the targets that read NumPy's files do with one. */
#ifndef TESTS_FUZZ_ARRAYS_H
#define TESTS_FUZZ_ARRAYS_H

#include "tests/fuzz/fuzz.h"

/* Reads the file whole, by rows and as calibration data. Aborts if whole arrays and their rows
 * disagree, or if an array does not survive saving and loading. */
qcc_status fuzz_read_arrays(ir_context *ctx, fe_chunk contents);

#endif
