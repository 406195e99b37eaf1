/* Carries a module's LLVM IR from the compiler to the driver, in comments at the end of its PTX. */
#ifndef TESTS_GPU_EMULATOR_EMBED_H
#define TESTS_GPU_EMULATOR_EMBED_H

/* The caller frees the IR. It is NULL if the PTX was made while the emulator was not loaded. */
char *emu_extract_ir(const char *ptx);

#endif
