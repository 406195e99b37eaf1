/* The cache on disk: one folder, with a file for each entry, named by the digest of its key.
 *
 * Processes share it without locks. A file appears whole; it is checked when it is
 * read; and removing it does no harm to whoever has it open. */
#ifndef QCC_TOOLS_LIBQCC_CACHE_FOLDER_H
#define QCC_TOOLS_LIBQCC_CACHE_FOLDER_H

#include "frontend/files.h"
#include "runtime/cache.h"
#include "tools/libqcc/cache/digest.h"
#include "tools/libqcc/handles.h"

typedef struct api_cache {
    rt_cache entries; /* Those that end in a checksum, which is all but saved modules. */
    rt_allocator allocator;
    const char *folder;
    api_digest build;
    int64_t most_bytes;
    _Atomic int64_t room; /* As far as this process knows. */
} api_cache;

/* NULL if the options ask for no cache, or there is no folder that only this user can write. */
api_cache *api_open_cache(ir_arena *arena, const qcc_options *options);

/* For an entry that checks itself. `arena` keeps the folder open, so it should not live long. */
const char *api_entry_name(const api_cache *cache, ir_arena *arena, const rt_cache_key *key);
/* Also marks the entry as used. NULL if it is missing, or if someone else could have written it. */
fe_reader *api_open_entry(const api_cache *cache, ir_arena *arena, const char *name);
/* Writes an entry, whose name is the file's path. Then removes those that went unused longest, if
 * the cache is too large. */
void api_write_entry(api_cache *cache, ir_arena *arena, fe_file file);

#endif
