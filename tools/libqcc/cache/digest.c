#include "tools/libqcc/cache/digest.h"

#include "frontend/files.h"
#include "frontend/samples/folder.h"

#include <link.h>
#include <string.h>
#include <xxhash.h>

void api_mix(api_digest *digest, const void *data, size_t size)
{
    XXH128_hash_t added = XXH3_128bits(data, size);
    const uint64_t both[] = {digest->words[0], digest->words[1], added.low64, added.high64};
    XXH128_hash_t mixed = XXH3_128bits(both, sizeof both);
    *digest = (api_digest){{mixed.low64, mixed.high64}};
}

void api_mix_text(api_digest *digest, const char *text)
{
    api_mix(digest, text, text ? strlen(text) + 1 : 0);
}

/* ---- Files ---- */

static qcc_status mix_blocks(api_digest *digest, ir_arena *arena, const char *path)
{
    fe_reader *file;
    RT_TRY(fe_open_reader(arena, path, &file, NULL));
    void *block = ir_alloc(arena, (size_t)rt_min(FE_READ_BLOCK, (int64_t)file->size), 1);
    for (size_t done = 0; done < file->size; done += FE_READ_BLOCK) {
        size_t size = (size_t)rt_min(FE_READ_BLOCK, (int64_t)(file->size - done));
        RT_TRY(fe_read_part(file, done, block, size, NULL));
        api_mix(digest, block, size);
    }
    return QCC_OK;
}

static bool mix_contents(api_digest *digest, ir_arena *parent, const char *path)
{
    ir_arena *arena = ir_arena_new(parent);
    bool readable = mix_blocks(digest, arena, path) == QCC_OK;
    api_mix_text(digest, NULL);
    ir_arena_free(arena);
    return readable;
}

bool api_mix_file(api_digest *digest, ir_arena *arena, const char *path)
{
    fe_paths files;
    if (!fe_is_folder(path))
        return mix_contents(digest, arena, path);
    bool readable = fe_list_folder(arena, path, &files, NULL) == QCC_OK;
    for (int i = 0; readable && i < files.count; i++) {
        api_mix_text(digest, files.items[i] + strlen(path));
        readable = mix_contents(digest, arena, files.items[i]);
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
            api_mix(digest, version + (object->dlpi_addr + s->p_vaddr - (uintptr_t)version),
                    s->p_memsz);
    return 1;
}

api_digest api_digest_of_build(void)
{
    api_digest digest = {0};
    api_mix_text(&digest, version);
    dl_iterate_phdr(mix_notes, &digest);
    return digest;
}
