/* The cache on disk: one folder, with a file for each entry, named by the digest of its key.
 *
 * Processes share it without locks. A file appears whole; it is checked when it is
 * read; and removing it does no harm to whoever has it open. */
#ifndef QCC_FRONTEND_CACHE_FOLDER_H
#define QCC_FRONTEND_CACHE_FOLDER_H

#include "frontend/cache/digest.h"
#include "frontend/files/files.h"
#include "runtime/cache.h"

typedef struct fe_cache {
    rt_cache entries; /* For entries that end in a checksum: all but saved modules. */
    rt_allocator allocator;
    const char *folder;
    fe_digest build;
    int64_t most_bytes;
    _Atomic int64_t room; /* As far as this process knows. */
} fe_cache;

/* Opens the cache in the folder at `path`, or for NULL in the user's default folder. Gives NULL if
 * there is no such folder that only this user can write. */
fe_cache *fe_open_cache(ir_arena *arena, const char *path, int megabytes);

/* For an entry that checks itself. `arena` keeps the folder open, so it should not live long. */
const char *fe_entry_name(const fe_cache *cache, ir_arena *arena, const rt_cache_key *key);
/* Also marks the entry as used. NULL if it is missing, or if someone else could have written it. */
fe_reader *fe_open_entry(const fe_cache *cache, ir_arena *arena, const char *name);
/* Writes an entry, whose name is the file's path. If the cache is then too large, removes the
 * entries that went unused longest. */
void fe_write_entry(fe_cache *cache, ir_arena *arena, fe_file file);

#endif
