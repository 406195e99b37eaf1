#include "overwrites.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static bool is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && S_ISREG(first.st_mode) &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

/* `argument` is FILE or NAME=FILE, and either part may hold '=' too. */
static bool is_input_file(const char *argument, const char *path)
{
    const char *equals = strchr(argument, '=');
    return is_same_file(argument, path) || (equals && is_input_file(equals + 1, path));
}

/* Calibration reads the arrays in and below its folder. */
static bool is_sample_in(const char *folder, const char *path)
{
    char real_folder[PATH_MAX], real_path[PATH_MAX];
    if (!realpath(folder, real_folder) || !realpath(path, real_path))
        return false;
    size_t length = strlen(real_folder);
    return strncmp(real_path, real_folder, length) == 0 && real_path[length] == '/' &&
           (has_extension(real_path, ".npy") || has_extension(real_path, ".npz"));
}

/* What the command reads `path` as, or NULL. */
static const char *role_of(const arguments *args, const char *path)
{
    if (is_same_file(args->model, path))
        return "the model";
    if (args->calibrate &&
        (is_same_file(args->calibrate, path) || is_sample_in(args->calibrate, path)))
        return "calibration data";
    for (size_t i = 0; i < args->input_count; i++)
        if (is_input_file(args->inputs[i], path))
            return "an input";
    for (size_t i = 0; i < args->qconfig_count; i++)
        if (is_same_file(args->qconfigs[i], path))
            return "a qconfig";
    return NULL;
}

static qcc_status check_target(const arguments *args, const char *option, const char *path)
{
    const char *role = path ? role_of(args, path) : NULL;
    if (!role)
        return QCC_OK;
    return fail(QCC_BAD_USAGE, path,
                "%s would replace this file, which is read as %s; choose another name", option,
                role);
}

qcc_status check_overwrites(const arguments *args)
{
    TRY(check_target(args, "-o", args->save));
    TRY(check_target(args, "--output", args->output));
    TRY(check_target(args, "--report", args->report));
    return check_target(args, "--save-qconfig", args->save_qconfig);
}
