#include "frontend/cache/folder.h"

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
    MOST_ENTRIES = 10000,  /* Keeps listing the folder quick. */
    ABANDONED_AFTER = 3600 /* Seconds, for the temporary file of a process that was killed. */
};

/* ---- Trust. Entries are machine code, so whoever can write one can act as this user. ---- */

/* The group's bits also cover whomever an access control list names. */
static bool is_private(const struct stat *facts)
{
    return facts->st_uid == geteuid() && !(facts->st_mode & (S_IWGRP | S_IWOTH));
}

typedef struct private_folder {
    DIR *listing;
    int descriptor;
} private_folder;

static void close_listing(void *listing)
{
    closedir(listing);
}

/* Fails unless the folder is private. Someone who can write a parent may swap it at any time, so
 * the check is of the open folder, and entries are reached only through that. */
static bool open_folder(ir_arena *arena, const char *path, private_folder *out)
{
    void **holder = ir_arena_defer(arena, close_listing);
    out->listing = *holder = opendir(path);
    out->descriptor = out->listing ? dirfd(out->listing) : -1;
    struct stat facts;
    return out->descriptor >= 0 && fstat(out->descriptor, &facts) == 0 && is_private(&facts);
}

/* An entry is checked too, since it may date from a time when others could write the folder. */
fe_reader *fe_open_entry(const fe_cache *cache, ir_arena *arena, const char *name)
{
    enum { FLAGS = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW };
    private_folder folder;
    fe_reader *file = fe_new_reader(arena, name);
    if (!open_folder(arena, cache->folder, &folder) ||
        fe_adopt_file(file, openat(folder.descriptor, name, FLAGS), NULL) != QCC_OK ||
        !is_private(&file->facts))
        return NULL;
    /* The time of access marks it as used. To other readers, that of writing would be a change. */
    futimens(file->descriptor,
             (struct timespec[]){{.tv_nsec = UTIME_NOW}, {.tv_nsec = UTIME_OMIT}});
    return file;
}

/* ---- Keeping to the size ---- */

typedef struct entry {
    const char *name;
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

static entries list_entries(ir_arena *arena, private_folder folder)
{
    entries found = {0};
    struct stat facts;
    for (const struct dirent *file; (file = readdir(folder.listing));) {
        const char *name = file->d_name;
        if (fstatat(folder.descriptor, name, &facts, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        if (is_entry(name))
            IR_PUSH(arena, found, (entry){ir_strdup(arena, name), facts.st_size, facts.st_atim});
        else if (is_abandoned(name, &facts))
            unlinkat(folder.descriptor, name, 0);
    }
    return found;
}

static int newest_first(const void *left, const void *right)
{
    struct timespec a = ((const entry *)left)->used, b = ((const entry *)right)->used;
    int64_t order = b.tv_sec != a.tv_sec ? b.tv_sec - a.tv_sec : b.tv_nsec - a.tv_nsec;
    return (order > 0) - (order < 0);
}

static void trim(fe_cache *cache, ir_arena *arena, private_folder folder)
{
    entries all = list_entries(arena, folder);
    if (all.count)
        qsort(all.items, (size_t)all.count, sizeof(entry), newest_first);
    int64_t room = cache->most_bytes;
    for (int i = 0; i < all.count; i++)
        if (i < MOST_ENTRIES && all.items[i].size <= room)
            room -= all.items[i].size;
        else
            unlinkat(folder.descriptor, all.items[i].name, 0);
    /* Other processes write too, so look again well before the room could be gone. */
    cache->room = room / 8;
}

void fe_write_entry(fe_cache *cache, ir_arena *arena, fe_file file)
{
    int64_t size = 0;
    for (size_t i = 0; i < file.count; i++)
        size += (int64_t)file.chunks[i].size;
    file.is_scratch = true;
    private_folder folder;
    if (size <= cache->most_bytes && open_folder(arena, cache->folder, &folder) &&
        fe_write_private_file(folder.descriptor, &file) &&
        atomic_fetch_sub(&cache->room, size) < size)
        trim(cache, arena, folder);
}

/* ---- Entries ---- */

const char *fe_entry_name(const fe_cache *cache, ir_arena *arena, const rt_cache_key *key)
{
    fe_digest digest = cache->build;
    fe_mix_text(&digest, key->description);
    fe_mix(&digest, key->source, key->source_size);
    return ir_format(arena, "%016" PRIx64 "%016" PRIx64 ".%s.qcache", digest.words[0],
                     digest.words[1], key->kind);
}

/* An entry's checksum covers its name, so that one entry cannot pass for another. */
static fe_digest checksum(const char *name, const void *data, size_t size)
{
    fe_digest sum = {0};
    fe_mix_text(&sum, name);
    fe_mix(&sum, data, size);
    return sum;
}

typedef struct request {
    fe_cache *cache;
    const rt_cache_key *key;
    rt_buffer *fetched;
    fe_chunk kept;
    ir_arena *arena;
} request;

static qcc_status read_entry(void *data)
{
    const request *r = data;
    const char *name = fe_entry_name(r->cache, r->arena, r->key);
    fe_reader *file = fe_open_entry(r->cache, r->arena, name);
    fe_digest stored;
    if (!file || file->size < sizeof stored)
        return QCC_BAD_DATA;
    size_t size = file->size - sizeof stored;
    RT_TRY(fe_read_part(file, size, &stored, sizeof stored, NULL));
    if (!rt_reserve(r->cache->allocator, r->fetched, size))
        return QCC_NO_MEMORY;
    RT_TRY(fe_read_part(file, 0, r->fetched->data, size, NULL));
    fe_digest sum = checksum(name, r->fetched->data, size);
    return memcmp(&sum, &stored, sizeof sum) == 0 ? QCC_OK : QCC_BAD_DATA;
}

static qcc_status write_entry(void *data)
{
    const request *r = data;
    const char *name = fe_entry_name(r->cache, r->arena, r->key);
    fe_digest sum = checksum(name, r->kept.data, r->kept.size);
    fe_write_entry(r->cache, r->arena,
                   (fe_file){name, (fe_chunk[]){r->kept, {&sum, sizeof sum}}, 2});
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
    if (serve(&(request){(fe_cache *)cache, key, out}, read_entry))
        return true;
    rt_free(out->data);
    *out = (rt_buffer){0};
    return false;
}

static void keep(rt_cache *cache, const rt_cache_key *key, const void *data, size_t size)
{
    serve(&(request){(fe_cache *)cache, key, .kept = {data, size}}, write_entry);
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

fe_cache *fe_open_cache(ir_arena *arena, const char *path, int megabytes)
{
    const char *named = path ? path : default_folder(arena);
    if (!named)
        return NULL;
    fe_make_folders(arena, ir_format(arena, "%s/", named));
    char *folder = IR_ARRAY(arena, char, PATH_MAX); /* The host may change its working directory. */
    ir_arena *scratch = ir_arena_new(arena);
    bool is_usable = realpath(named, folder) && open_folder(scratch, folder, &(private_folder){0});
    ir_arena_free(scratch);
    if (!is_usable)
        return NULL;
    fe_cache *cache = IR_NEW(arena, fe_cache);
    *cache = (fe_cache){.entries = {fetch, keep},
                        .allocator = ir_arena_allocator(arena),
                        .folder = folder,
                        .build = fe_digest_of_build(),
                        .most_bytes = (int64_t)megabytes * 1000 * 1000};
    return cache;
}
