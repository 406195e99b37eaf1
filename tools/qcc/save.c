#include "save.h"

#include "report.h"

#include <string.h>
#include <sys/stat.h>

/* All zeros if there is no such file. */
static struct stat examine(const char *path)
{
    struct stat facts;
    return path && stat(path, &facts) == 0 ? facts : (struct stat){0};
}

/* Where the model's weights go if they need a file of their own, or NULL. */
static const char *weights_path(const char *path)
{
    if (!has_extension(path, ".qir"))
        return NULL;
    return format_text("%.*s.safetensors", (int)(strrchr(path, '.') - path), path);
}

qcc_status save_model(const arguments *args, qcc_model *model, const qcc_options *options)
{
    if (args->input_count > 0 && !args->bundle)
        print_note("qcc", "ignoring --input, since -o writes the model instead of running it");

    const char *path = args->save, *weights = weights_path(path);
    struct stat old_weights = examine(weights);
    qcc_error error;
    TRY(check_library(qcc_model_save(model, path, options, &error), &error, args->model));

    save_report report = {args, {{path, examine(path).st_size}}, 1, *qcc_model_quantization(model)};
    struct stat new_weights = examine(weights);
    if (new_weights.st_ino != old_weights.st_ino) /* Files are replaced, never rewritten. */
        report.files[report.file_count++] = (written_file){weights, new_weights.st_size};
    (args->json ? print_save_json : print_save_summary)(&report);
    return QCC_OK;
}
