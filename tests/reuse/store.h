/* A store of LLVM's output, which all the processes of one run of the tests share. Most tests
 * compile the same tiles, and would otherwise spend most of their time on that.
 *
 * The key is a hash of all that LLVM is given, so a faulty generator never meets the right code. */
#ifndef TESTS_REUSE_STORE_H
#define TESTS_REUSE_STORE_H

#include <llvm-c/TargetMachine.h>
#include <stdbool.h>

typedef struct reuse_key {
    char name[40]; /* Fit for a file and for a symbol. */
} reuse_key;

/* The store's folder, which QCC_REUSED_CODE names. It is NULL if that or QCC_TEST_LONG says that
 * everything must be compiled afresh. */
const char *reuse_folder(void);

/* `optimize` is the machine's level, which LLVM gives no way to read. */
reuse_key reuse_key_of(LLVMTargetMachineRef machine, bool optimize, LLVMModuleRef module);

/* NULL if the store has nothing under that key. */
LLVMMemoryBufferRef reuse_fetch(const reuse_key *key);
/* A store that cannot be written is no error. */
void reuse_keep(const reuse_key *key, LLVMMemoryBufferRef output);

#endif
