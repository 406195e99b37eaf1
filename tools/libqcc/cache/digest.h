/* Digests, by which the cache names and checks its entries. */
#ifndef QCC_TOOLS_LIBQCC_CACHE_DIGEST_H
#define QCC_TOOLS_LIBQCC_CACHE_DIGEST_H

#include "ir/arena.h"

typedef struct api_digest {
    uint64_t words[2];
} api_digest;

/* Stands for this very build of qcc, since two builds of one version may make different code. */
api_digest api_digest_of_build(void);

/* Each makes the digest depend on one thing more. */
void api_mix(api_digest *digest, const void *data, size_t size);
void api_mix_text(api_digest *digest, const char *text);
/* A file's contents, or the names and contents of those in a folder; false if any is unreadable. */
bool api_mix_file(api_digest *digest, ir_arena *arena, const char *path);

#endif
