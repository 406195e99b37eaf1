#include "tools/libqcc/cache/folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    DIGITS = 32,
    MOST_ENTRIES = 10000,  /* So that looking through them stays quick. */
    ABANDONED_AFTER = 3600 /* Seconds, for the temporary file of a process that was killed. */
};

/* ---- Keeping to the size ---- */

typedef struct entry {
    const char *path;
    int64_t size;
    struct timespec used;
} entry;

typedef IR_LIST(entry) entries;

/* The folder may hold the user's own files too. */
static bool is_entry(const char *name)
{
    return strspn(name, "0123456789abcdef") == DIGITS && name[DIGITS] == '.' &&
           fe_has_extension(name, ".qcache");
}

static bool is_abandoned(const char *name, const struct stat *facts)
{
    return fe_is_temporary(name) && time(NULL) - facts->st_mtime > ABANDONED_AFTER;
}

static void close_folder(void *folder)
{
    closedir(folder);
}

static entries list_entries(ir_arena *arena, const char *folder)
{
    void **holder = ir_arena_defer(arena, close_folder);
    DIR *listing = *holder = opendir(folder);
    entries found = {0};
    struct stat facts;
    for (const struct dirent *file; listing && (file = readdir(listing));) {
        const char *path = ir_format(arena, "%s/%s", folder, file->d_name);
        if (lstat(path, &facts) != 0)
            continue;
        if (is_entry(file->d_name))
            IR_PUSH(arena, found, (entry){path, facts.st_size, facts.st_mtim});
        else if (is_abandoned(file->d_name, &facts))
            unlink(path);
    }
    return found;
}

static int newest_first(const void *left, const void *right)
{
    struct timespec a = ((const entry *)left)->used, b = ((const entry *)right)->used;
    int64_t order = b.tv_sec != a.tv_sec ? b.tv_sec - a.tv_sec : b.tv_nsec - a.tv_nsec;
    return (order > 0) - (order < 0);
}

static void trim(api_cache *cache, ir_arena *arena)
{
    entries all = list_entries(arena, cache->folder);
    if (all.count)
        qsort(all.items, (size_t)all.count, sizeof(entry), newest_first);
    int64_t room = cache->most_bytes;
    for (int i = 0; i < all.count; i++)
        if (i < MOST_ENTRIES && all.items[i].size <= room)
            room -= all.items[i].size;
        else
            unlink(all.items[i].path);
    /* Other processes write too, so look again well before the room could be gone. */
    cache->room = room / 8;
}

void api_write_entry(api_cache *cache, ir_arena *arena, const fe_file *file)
{
    int64_t size = 0;
    for (size_t i = 0; i < file->count; i++)
        size += (int64_t)file->chunks[i].size;
    if (size <= cache->most_bytes &&
        fe_write_scratch_file(file->path, file->chunks, file->count, NULL) == QCC_OK &&
        atomic_fetch_sub(&cache->room, size) < size)
        trim(cache, arena);
}

void api_mark_used(const char *path)
{
    utimensat(AT_FDCWD, path, NULL, 0);
}

/* ---- Entries ---- */

const char *api_entry_path(const api_cache *cache, ir_arena *arena, const rt_cache_key *key)
{
    api_digest digest = cache->build;
    api_mix_text(&digest, key->description);
    api_mix(&digest, key->source, key->source_size);
    return ir_format(arena, "%s/%016" PRIx64 "%016" PRIx64 ".%s.qcache", cache->folder,
                     digest.words[0], digest.words[1], key->kind);
}

/* It covers the name, so that one entry cannot pass for another. */
static api_digest checksum(const char *path, const void *data, size_t size)
{
    api_digest sum = {0};
    api_mix_text(&sum, fe_base_name(path));
    api_mix(&sum, data, size);
    return sum;
}

typedef struct request {
    api_cache *cache;
    const rt_cache_key *key;
    rt_buffer *fetched;
    fe_chunk kept;
    ir_arena *arena;
} request;

static qcc_status read_entry(void *data)
{
    const request *r = data;
    const char *path = api_entry_path(r->cache, r->arena, r->key);
    rt_mapping *file;
    RT_TRY(fe_map_file(r->arena, path, &file, NULL));
    if (file->size < sizeof(api_digest))
        return QCC_BAD_DATA;
    size_t size = file->size - sizeof(api_digest);
    api_digest sum = checksum(path, file->data, size);
    if (memcmp(&sum, file->data + size, sizeof sum) != 0 ||
        !rt_reserve(r->cache->allocator, r->fetched, size))
        return QCC_BAD_DATA;
    memcpy(r->fetched->data, file->data, size);
    api_mark_used(path);
    return QCC_OK;
}

static qcc_status write_entry(void *data)
{
    const request *r = data;
    const char *path = api_entry_path(r->cache, r->arena, r->key);
    api_digest sum = checksum(path, r->kept.data, r->kept.size);
    api_write_entry(r->cache, r->arena,
                    &(fe_file){path, (fe_chunk[]){r->kept, {&sum, sizeof sum}}, 2});
    return QCC_OK;
}

/* In an arena of its own, since any thread may ask. */
static bool serve(request *r, qcc_status (*body)(void *data))
{
    r->arena = ir_arena_root(r->cache->allocator);
    bool served = r->arena && ir_protect(r->arena, body, r, NULL) == QCC_OK;
    ir_arena_free(r->arena);
    return served;
}

static bool fetch(rt_cache *cache, const rt_cache_key *key, rt_buffer *out)
{
    return serve(&(request){(api_cache *)cache, key, out}, read_entry);
}

static void keep(rt_cache *cache, const rt_cache_key *key, const void *data, size_t size)
{
    serve(&(request){(api_cache *)cache, key, .kept = {data, size}}, write_entry);
}

/* ---- Opening ---- */

static const char *default_folder(ir_arena *arena)
{
    const char *caches = secure_getenv("XDG_CACHE_HOME"), *home = secure_getenv("HOME");
    const char *own = secure_getenv("QCC_CACHE_DIR");
    if (own && *own)
        return own;
    if (caches && *caches == '/')
        return ir_format(arena, "%s/qcc/compiled", caches);
    return home && *home == '/' ? ir_format(arena, "%s/.cache/qcc/compiled", home) : NULL;
}

/* Entries are machine code, so whoever can write the folder can act as this user. */
static bool is_private(const char *folder)
{
    struct stat facts;
    return stat(folder, &facts) == 0 && S_ISDIR(facts.st_mode) && facts.st_uid == geteuid() &&
           !(facts.st_mode & S_IWOTH) && (!(facts.st_mode & S_IWGRP) || facts.st_gid == getegid());
}

api_cache *api_open_cache(ir_arena *arena, const qcc_options *options)
{
    if (!options->cache)
        return NULL;
    const char *named = options->cache_folder ? options->cache_folder : default_folder(arena);
    if (!named)
        return NULL;
    fe_make_folders(arena, ir_format(arena, "%s/", named));
    char *folder = IR_ARRAY(arena, char, PATH_MAX); /* The host may change its working directory. */
    if (!realpath(named, folder) || !is_private(folder))
        return NULL;
    api_cache *cache = IR_NEW(arena, api_cache);
    *cache = (api_cache){{fetch, keep},
                         ir_arena_allocator(arena),
                         folder,
                         api_digest_of_build(),
                         (int64_t)options->cache_megabytes * 1000 * 1000};
    return cache;
}
