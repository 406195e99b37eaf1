/* What the targets that read models do with one. */
#ifndef TESTS_FUZZ_EXERCISE_H
#define TESTS_FUZZ_EXERCISE_H

#include "ir/module.h"
#include "tests/fuzz/fuzz.h"

/* Aborts unless the module survives saving and loading. Then quantizes and lowers it if it is
 * small, and now and then exports or compiles it, all with options that a hash of `input` chooses.
 */
qcc_status fuzz_exercise(ir_module *module, fe_chunk input);

#endif
