#include "tests/reuse/store.h"

#include <inttypes.h>
#include <limits.h>
#include <llvm-c/BitWriter.h>
#include <llvm-c/Core.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

const char *reuse_folder(void)
{
    return getenv("QCC_TEST_LONG") ? NULL : getenv("QCC_REUSED_CODE");
}

/* Frees the message. */
static uint64_t mix_message(uint64_t seed, char *message)
{
    seed = XXH3_64bits_withSeed(message, strlen(message), seed);
    LLVMDisposeMessage(message);
    return seed;
}

reuse_key reuse_key_of(LLVMTargetMachineRef machine, bool optimize, LLVMModuleRef module)
{
    uint64_t seed = mix_message(optimize, LLVMGetTargetMachineTriple(machine));
    seed = mix_message(seed, LLVMGetTargetMachineCPU(machine));
    seed = mix_message(seed, LLVMGetTargetMachineFeatureString(machine));
    LLVMMemoryBufferRef bitcode = LLVMWriteBitcodeToMemoryBuffer(module); /* With LLVM's version. */
    XXH128_hash_t hash =
        XXH3_128bits_withSeed(LLVMGetBufferStart(bitcode), LLVMGetBufferSize(bitcode), seed);
    LLVMDisposeMemoryBuffer(bitcode);
    reuse_key key;
    snprintf(key.name, sizeof key.name, "code_%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
    return key;
}

LLVMMemoryBufferRef reuse_fetch(const reuse_key *key)
{
    char path[PATH_MAX], *message;
    snprintf(path, sizeof path, "%s/%s", reuse_folder(), key->name);
    LLVMMemoryBufferRef output;
    if (!LLVMCreateMemoryBufferWithContentsOfFile(path, &output, &message))
        return output;
    LLVMDisposeMessage(message);
    return NULL;
}

/* The file appears whole or not at all, since other processes may be looking for it. */
void reuse_keep(const reuse_key *key, LLVMMemoryBufferRef output)
{
    char path[PATH_MAX], draft[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", reuse_folder(), key->name);
    snprintf(draft, sizeof draft, "%s/draft_XXXXXX", reuse_folder());
    int file = mkstemp(draft);
    if (file < 0)
        return;
    size_t size = LLVMGetBufferSize(output);
    bool is_whole = write(file, LLVMGetBufferStart(output), size) == (ssize_t)size;
    if (close(file) != 0 || !is_whole || rename(draft, path) != 0)
        unlink(draft);
}
