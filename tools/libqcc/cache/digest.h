/* Digests, by which the cache names and checks its entries. */
#ifndef QCC_TOOLS_LIBQCC_CACHE_DIGEST_H
#define QCC_TOOLS_LIBQCC_CACHE_DIGEST_H

#include "ir/context.h"

typedef struct api_digest {
    uint64_t words[2];
} api_digest;

/* Stands for this very build of qcc, since two builds of one version may make different code. */
api_digest api_digest_of_build(void);

/* Each makes the digest depend on one thing more. */
void api_mix(api_digest *digest, const void *data, size_t size);
void api_mix_text(api_digest *digest, const char *text);

/* Likewise for a file. They return false if it is unreadable. The context lends its memory and its
 * threads. */
typedef bool (*api_file_mixer)(api_digest *digest, const ir_context *ctx, const char *path);
bool api_mix_contents(api_digest *digest, const ir_context *ctx, const char *path);
/* Its identity, size and times, which tell cheaply whether it has been written since. It also
 * fails on a file that was written a moment ago, since another write might leave those the same. */
bool api_mix_stamp(api_digest *digest, const ir_context *ctx, const char *path);
/* Applies one of those to a file, or to all in a folder, whose names then count too. */
bool api_mix_files(api_digest *digest, const ir_context *ctx, const char *path, api_file_mixer mix);

#endif
