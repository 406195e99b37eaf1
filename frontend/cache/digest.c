#include "frontend/cache/digest.h"

#include "frontend/files/files.h"
#include "frontend/samples/folder.h"
#include "ir/support/workers.h"

#include <link.h>
#include <string.h>
#include <time.h>
#include <xxhash.h>

void fe_mix(fe_digest *digest, const void *data, size_t size)
{
    XXH128_hash_t added = XXH3_128bits(data, size);
    const uint64_t both[] = {digest->words[0], digest->words[1], added.low64, added.high64};
    XXH128_hash_t mixed = XXH3_128bits(both, sizeof both);
    *digest = (fe_digest){{mixed.low64, mixed.high64}};
}

void fe_mix_text(fe_digest *digest, const char *text)
{
    fe_mix(digest, text, text ? strlen(text) + 1 : 0);
}

/* ---- Files ---- */

typedef struct hashing {
    fe_reader *file;
    char *buffers;      /* One for each worker. */
    fe_digest *digests; /* One for each block. */
    atomic_bool failed;
} hashing;

static void hash_blocks(void *data, int64_t first, int64_t end, int worker)
{
    hashing *h = data;
    char *buffer = h->buffers + (size_t)worker * FE_READ_BLOCK;
    for (int64_t block = first; block < end && !h->failed; block++) {
        int64_t offset = block * FE_READ_BLOCK;
        size_t size = (size_t)rt_min(FE_READ_BLOCK, (int64_t)h->file->size - offset);
        if (fe_try_read_part(h->file, (size_t)offset, buffer, size))
            h->failed = true;
        else
            fe_mix(&h->digests[block], buffer, size);
    }
}

bool fe_mix_contents(fe_digest *digest, const ir_context *ctx, const char *path)
{
    ir_arena *arena = ir_arena_new(ctx->arena);
    hashing h = {0};
    h.failed = fe_open_reader(arena, path, &h.file, NULL) != QCC_OK;
    int64_t size = (int64_t)h.file->size, blocks = rt_ceil_div(size, FE_READ_BLOCK);
    h.buffers = IR_ARRAY(arena, char, blocks > 1 ? (int64_t)ir_workers(ctx) * FE_READ_BLOCK : size);
    h.digests = IR_ARRAY(arena, fe_digest, blocks);
    ir_share_work(ctx, blocks, FE_READ_BLOCK, hash_blocks, &h);
    fe_mix(digest, h.digests, (size_t)blocks * sizeof *h.digests);
    ir_arena_free(arena);
    return !h.failed;
}

/* No file system's clock ticks more slowly, so any later write gives the file another stamp. */
enum { SETTLING_SECONDS = 2 };

bool fe_mix_stamp(fe_digest *digest, const ir_context *ctx, const char *path)
{
    struct stat facts;
    if (stat(path, &facts) != 0)
        return false;
    const int64_t stamp[] = {(int64_t)facts.st_dev, (int64_t)facts.st_ino, facts.st_size,
                             facts.st_mtim.tv_sec,  facts.st_mtim.tv_nsec, facts.st_ctim.tv_sec,
                             facts.st_ctim.tv_nsec};
    fe_mix(digest, stamp, sizeof stamp);
    return time(NULL) - facts.st_ctim.tv_sec > SETTLING_SECONDS;
}

bool fe_mix_files(fe_digest *digest, const ir_context *ctx, const char *path, fe_file_mixer mix)
{
    fe_paths files;
    if (!fe_is_folder(path))
        return mix(digest, ctx, path);
    bool readable = fe_list_folder(ctx->arena, path, &files, NULL) == QCC_OK;
    for (int i = 0; readable && i < files.count; i++) {
        fe_mix_text(digest, files.items[i] + strlen(path));
        readable = mix(digest, ctx, files.items[i]);
    }
    return readable;
}

/* ---- The build ---- */

static const char version[] = QCC_VERSION;

static bool holds_qcc(const struct dl_phdr_info *object)
{
    for (const ElfW(Phdr) *s = object->dlpi_phdr; s < object->dlpi_phdr + object->dlpi_phnum; s++)
        if (s->p_type == PT_LOAD &&
            (uintptr_t)version - object->dlpi_addr - s->p_vaddr < s->p_memsz)
            return true;
    return false;
}

/* The linker's build ID is among the notes. */
static int mix_notes(struct dl_phdr_info *object, size_t size, void *digest)
{
    if (!holds_qcc(object))
        return 0;
    for (const ElfW(Phdr) *s = object->dlpi_phdr; s < object->dlpi_phdr + object->dlpi_phnum; s++)
        if (s->p_type == PT_NOTE)
            fe_mix(digest, version + (object->dlpi_addr + s->p_vaddr - (uintptr_t)version),
                   s->p_memsz);
    return 1;
}

fe_digest fe_digest_of_build(void)
{
    fe_digest digest = {0};
    fe_mix_text(&digest, version);
    dl_iterate_phdr(mix_notes, &digest);
    return digest;
}
