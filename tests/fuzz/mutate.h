/* Mutations that keep a model readable. libFuzzer's own mostly break its syntax, and so would
 * seldom reach type inference or the passes. */
#ifndef TESTS_FUZZ_MUTATE_H
#define TESTS_FUZZ_MUTATE_H

#include <stddef.h>
#include <stdint.h>

/* A target that defines this passes its arguments on to one of the others. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);

/* Changes a number, a name or an op in QIR text. Returns the new size. */
size_t fuzz_mutate_qir(uint8_t *data, size_t size, size_t capacity, unsigned seed);
/* Changes, drops or repeats one field of a protocol buffer, and mends the lengths around it. */
size_t fuzz_mutate_protobuf(uint8_t *data, size_t size, size_t capacity, unsigned seed);

#endif
