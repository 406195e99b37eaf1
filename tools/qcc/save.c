#include "save.h"

#include "accuracy.h"
#include "report.h"

#include <string.h>
#include <sys/stat.h>

/* All zeros if there is no such file. */
static struct stat examine(const char *path)
{
    struct stat facts;
    return path && stat(path, &facts) == 0 ? facts : (struct stat){0};
}

bool is_standalone(const char *path)
{
    return path && (has_extension(path, ".o") || has_extension(path, ".so"));
}

/* Where the weights or the header may go, or NULL. */
static const char *companion_path(const char *path)
{
    if (has_extension(path, ".onnx"))
        return format_text("%s.data", path);
    if (!has_extension(path, ".qir") && !is_standalone(path))
        return NULL;
    return format_text("%.*s%s", (int)(strrchr(path, '.') - path), path,
                       is_standalone(path) ? ".h" : ".safetensors");
}

qcc_status save_model(const arguments *args, qcc_model *model, const qcc_options *options)
{
    if (args->input_count > 0 && !args->bundle && !args->verify && !args->report &&
        !is_standalone(args->save))
        print_note("qcc", "ignoring --input, since -o writes the model instead of running it");

    const char *path = args->save, *companion = companion_path(path);
    struct stat before = examine(companion);
    qcc_error error;
    TRY(check_library(qcc_model_save(model, path, options, &error), &error, args->model));

    save_report report = {args, {{path, examine(path).st_size}}, 1, *qcc_model_quantization(model)};
    struct stat after = examine(companion);
    if (after.st_ino != before.st_ino) /* Files are replaced, never rewritten. */
        report.files[report.file_count++] = (written_file){companion, after.st_size};
    TRY(measure_model(args, model, &report.accuracy));
    (args->json ? print_save_json : print_save_summary)(&report);
    return QCC_OK;
}
