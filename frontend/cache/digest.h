/* Digests, by which the cache names and checks its entries. */
#ifndef QCC_FRONTEND_CACHE_DIGEST_H
#define QCC_FRONTEND_CACHE_DIGEST_H

#include "ir/context.h"

typedef struct fe_digest {
    uint64_t words[2];
} fe_digest;

/* Stands for this very build of qcc, since two builds of one version may make different code. */
fe_digest fe_digest_of_build(void);

/* Each makes the digest depend on one thing more. */
void fe_mix(fe_digest *digest, const void *data, size_t size);
void fe_mix_text(fe_digest *digest, const char *text);

/* Makes the digest depend on a file, or returns false if the file is unreadable. The context lends
 * memory and threads. */
typedef bool (*fe_file_mixer)(fe_digest *digest, const ir_context *ctx, const char *path);
bool fe_mix_contents(fe_digest *digest, const ir_context *ctx, const char *path);
/* Mixes in a file's identity, size and times, which tell cheaply whether it was written since.
 * Fails on a file that was written a moment ago, since another write might keep the same times. */
bool fe_mix_stamp(fe_digest *digest, const ir_context *ctx, const char *path);
/* Applies `mix` to a file, or to each file in a folder, whose names then count too. */
bool fe_mix_files(fe_digest *digest, const ir_context *ctx, const char *path, fe_file_mixer mix);

#endif
