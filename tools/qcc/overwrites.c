#include "overwrites.h"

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

/* What the command reads `path` as, or NULL. */
static const char *role_of(const arguments *args, const char *path)
{
    if (is_same_file(args->model, path))
        return "the model";
    for (size_t i = 0; i < args->input_count; i++)
        if (is_input_file(args->inputs[i], path))
            return "an input";
    return NULL;
}

static qcc_status check_target(const arguments *args, const char *option, const char *path,
                               const qcc_model *model, const qcc_options *options)
{
    if (!path)
        return QCC_OK;
    const char *role = role_of(args, path);
    if (role)
        return fail(QCC_BAD_USAGE, path,
                    "%s would replace this file, which is read as %s; choose another name", option,
                    role);
    qcc_error error;
    return check_library(qcc_check_output(path, model, options, &error), &error, path);
}

qcc_status check_overwrites(const arguments *args, const qcc_model *model,
                            const qcc_options *options)
{
    TRY(check_target(args, "-o", args->save, model, options));
    TRY(check_target(args, "--output", args->output, model, options));
    TRY(check_target(args, "--report", args->report, model, options));
    return check_target(args, "--save-qconfig", args->save_qconfig, model, options);
}
