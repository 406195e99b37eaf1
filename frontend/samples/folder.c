#include "frontend/samples/folder.h"

#include "ir/support/table.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef struct listing {
    ir_arena *arena;
    fe_paths folders, files;
    ir_table seen; /* Folders, by device and inode. */
} listing;

bool fe_is_folder(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

bool fe_is_regular_file(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISREG(info.st_mode);
}

static void close_folder(void *folder)
{
    closedir(folder);
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void sort_from(fe_paths paths, int first)
{
    if (first < paths.count)
        qsort((void *)(paths.items + first), (size_t)(paths.count - first), sizeof *paths.items,
              compare_paths);
}

static bool is_first_visit(listing *l, const char *path)
{
    struct stat info = {0};
    stat(path, &info);
    uint64_t identity[] = {info.st_dev, info.st_ino};
    void **seen = ir_table_place(&l->seen, identity, sizeof identity);
    bool first = !*seen;
    *seen = l;
    return first;
}

static void add_entry(listing *l, ir_arena *scratch, const char *folder, const char *name)
{
    const char *separator = folder[strlen(folder) - 1] == '/' ? "" : "/";
    const char *path = ir_format(scratch, "%s%s%s", folder, separator, name);
    if (fe_is_folder(path))
        IR_PUSH(l->arena, l->folders, ir_strdup(l->arena, path));
    else
        IR_PUSH(l->arena, l->files, ir_strdup(l->arena, path));
}

/* Returns 0 or an errno. */
static int add_entries(listing *l, ir_arena *scratch, const char *path)
{
    void **holder = ir_arena_defer(scratch, close_folder);
    DIR *folder = *holder = opendir(path);
    if (!folder)
        return errno;
    if (!is_first_visit(l, path))
        return 0;
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (!entry)
            return errno;
        if (entry->d_name[0] != '.')
            add_entry(l, scratch, path, entry->d_name);
    }
}

qcc_status fe_list_folder(ir_arena *arena, const char *path, fe_paths *out, qcc_error *error)
{
    listing l = {arena, .seen = {arena}};
    IR_PUSH(arena, l.folders, path);
    for (int i = 0; i < l.folders.count; i++) {
        int known = l.folders.count;
        ir_arena *scratch = ir_arena_new(arena);
        int problem = add_entries(&l, scratch, l.folders.items[i]);
        ir_arena_free(scratch);
        if (problem)
            return rt_fail(error, QCC_IO_ERROR, l.folders.items[i], "cannot read the folder: %s",
                           strerror(problem));
        sort_from(l.folders, known); /* Decides which of two links to a folder is followed. */
    }
    sort_from(l.files, 0);
    *out = l.files;
    return QCC_OK;
}
