/* Taking paths apart and comparing them. */
#include "frontend/files/files.h"

#include <string.h>
#include <sys/stat.h>

/* Not tolower, for which a Turkish locale has other ideas about 'I'. */
static int ascii_lower(char c)
{
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

bool fe_equal_in_any_case(const char *a, const char *b)
{
    while (*a && ascii_lower(*a) == ascii_lower(*b))
        a++, b++;
    return *a == *b;
}

bool fe_has_extension(const char *path, const char *extension)
{
    size_t length = strlen(path), tail = strlen(extension);
    return length >= tail && fe_equal_in_any_case(path + length - tail, extension);
}

const char *fe_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

int fe_folder_length(const char *path)
{
    return (int)(fe_base_name(path) - path);
}

const char *fe_with_extension(ir_arena *arena, const char *path, const char *extension)
{
    const char *dot = strrchr(fe_base_name(path), '.');
    return ir_format(arena, "%.*s%s", (int)(dot ? (size_t)(dot - path) : strlen(path)), path,
                     extension);
}

const char *fe_path_beside(ir_arena *arena, const char *path, const char *name)
{
    return ir_format(arena, "%.*s%s", name[0] == '/' ? 0 : fe_folder_length(path), path, name);
}

bool fe_is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}
