/* The report for programs. */
#include "report.h"

#include "arrays.h"
#include "frontend/json/utf8.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { FORMAT_VERSION = 1, F32_DIGITS = 9 };

static void set_milliseconds(json_t *object, const char *key, double seconds)
{
    json_object_set_new(object, key, json_real(seconds * 1000));
}

static json_t *element_json(const qcc_array *array, size_t index)
{
    if (array->dtype == QCC_BOOL)
        return json_boolean(get_integer(array, index));
    if (!is_float(array->dtype))
        return json_integer(get_integer(array, index));
    double value = get_real(array, index);
    return isfinite(value) ? json_real(value) : json_string(element_text(array, index, F32_DIGITS));
}

static json_t *shape_json(int rank, const int64_t *sizes)
{
    json_t *shape = json_array();
    for (int axis = 0; axis < rank; axis++)
        json_array_append_new(shape, json_integer(sizes[axis]));
    return shape;
}

static json_t *array_json(const qcc_array *array, const char *key, json_t *detail)
{
    json_t *shape = shape_json(array->rank, array->shape);
    return json_pack("{s:o, s:s, s:o, s:o}", "name", fe_json_string(array->name), "dtype",
                     qcc_dtype_name(array->dtype), "shape", shape, key, detail);
}

static json_t *inputs_json(const inputs *in)
{
    json_t *list = json_array();
    for (size_t i = 0; i < in->count; i++) {
        json_t *file = in->paths[i] ? fe_json_string(in->paths[i]) : json_null();
        json_array_append_new(list, array_json(&in->arrays[i], "file", file));
    }
    return list;
}

static json_t *outputs_json(const run_report *report)
{
    json_t *list = json_array();
    for (size_t i = 0; i < report->output_count; i++) {
        const qcc_array *output = &report->outputs[i];
        json_t *values = json_array();
        for (size_t j = 0; j < element_count(output) && j < PREVIEW_LENGTH; j++)
            json_array_append_new(values, element_json(output, j));
        json_array_append_new(list, array_json(output, "first_values", values));
    }
    return list;
}

static json_t *layers_json(const qcc_program *program)
{
    json_t *list = json_array();
    const qcc_layer *layer;
    for (size_t i = 0; (layer = qcc_program_layer(program, i)); i++)
        json_array_append_new(list, json_pack("{s:o, s:s, s:s, s:I}", "name",
                                              fe_json_string(layer->name), "op", layer->op,
                                              "weight_dtype", qcc_dtype_name(layer->weight_dtype),
                                              "weight_count", (json_int_t)layer->weight_count));
    return list;
}

static void add_profile(json_t *kernel, const timings *times, size_t index)
{
    const qcc_timing *timing = &times->kernels[index];
    json_object_set_new(kernel, "algorithm", json_string(timing->algorithm));
    json_object_set_new(kernel, "runs", json_integer(timing->runs));
    set_milliseconds(kernel, "median_ms", timing->seconds);
    json_object_set_new(kernel, "share", json_real(kernel_share(times, index)));
    json_object_set_new(kernel, "multiply_adds", json_integer(timing->multiply_adds));
    json_object_set_new(kernel, "gmac_per_s", json_real(kernel_gmacs(timing)));
    json_object_set_new(kernel, "bytes", json_integer(timing->bytes));
    json_object_set_new(kernel, "gb_per_s", json_real(kernel_gigabytes(timing)));
    json_object_set_new(kernel, "shape", shape_json(timing->rank, timing->shape));
}

static json_t *kernels_json(const run_report *report)
{
    json_t *list = json_array();
    const qcc_kernel *kernel;
    for (size_t i = 0; (kernel = qcc_program_kernel(report->program, i)); i++) {
        json_t *entry = json_pack("{s:o, s:s, s:o}", "name", fe_json_string(kernel->name), "kind",
                                  kernel->kind, "ops", fe_json_string(kernel->ops));
        json_t *nodes = json_array();
        for (const char *const *name = kernel->nodes; *name; name++)
            json_array_append_new(nodes, fe_json_string(*name));
        json_object_set_new(entry, "nodes", nodes);
        if (i < report->warm.kernel_count)
            add_profile(entry, &report->warm, i);
        json_array_append_new(list, entry);
    }
    return list;
}

static void add_times(json_t *root, const run_report *report)
{
    const timings *warm = &report->warm;
    set_milliseconds(root, "compile_ms", report->compile_seconds);
    json_object_set_new(root, "cached", json_boolean(report->quantization.cached));
    set_milliseconds(root, "first_run_ms", report->first_run_seconds);
    set_milliseconds(root, "run_ms", warm->runs ? warm->median : report->first_run_seconds);
    if (report->args->bench) {
        set_milliseconds(root, "median_ms", warm->median);
        set_milliseconds(root, "min_ms", warm->min);
        json_object_set_new(root, "runs", json_integer((json_int_t)warm->runs));
    }
    json_object_set_new(root, "peak_rss_mb", json_real(report->peak_rss_mb));
}

/* With this, Jansson never leaves out a value for want of memory. */
static void *allocate_or_exit(size_t size)
{
    return require(malloc(size));
}

static json_t *begin_object(const arguments *args, qcc_quantization done)
{
    json_set_alloc_funcs(allocate_or_exit, free);
    return json_pack("{s:i, s:o, s:s, s:I}", "format_version", FORMAT_VERSION, "model",
                     fe_json_string(args->model), "quantize", done.kind, "calibration_samples",
                     (json_int_t)done.samples);
}

static void add_accuracy(json_t *root, const arguments *args, qcc_quantization done,
                         const char *findings)
{
    if (args->budget)
        json_object_set_new(root, "budget_sqnr_db",
                            isfinite(done.sqnr) ? json_real(done.sqnr) : json_string("inf"));
    if (findings)
        json_object_set_new(root, "accuracy", json_loads(findings, 0, NULL));
}

static void print_object(json_t *root)
{
    json_dumpf(root, stdout, JSON_REAL_PRECISION(F32_DIGITS));
    putchar('\n');
    json_decref(root);
}

void print_run_json(const run_report *report)
{
    const qcc_program *program = report->program;
    json_t *root = begin_object(report->args, report->quantization);
    json_object_set_new(root, "device", json_string(qcc_program_device(program)));
    json_object_set_new(root, "cpu", json_string(qcc_program_cpu(program)));
    json_object_set_new(root, "threads", json_integer(report->threads));
    json_object_set_new(root, "weight_bytes", json_integer(qcc_program_weight_bytes(program)));
    add_times(root, report);
    json_object_set_new(root, "layers", layers_json(program));
    json_object_set_new(root, "kernels", kernels_json(report));
    json_object_set_new(root, "inputs", inputs_json(report->in));
    json_object_set_new(root, "outputs", outputs_json(report));
    add_accuracy(root, report->args, report->quantization, report->accuracy);
    print_object(root);
}

void print_save_json(const save_report *report)
{
    json_t *root = begin_object(report->args, report->quantization), *files = json_array();
    for (const written_file *f = report->files; f < report->files + report->file_count; f++)
        json_array_append_new(files, json_pack("{s:o, s:I}", "file", fe_json_string(f->path),
                                               "bytes", (json_int_t)f->bytes));
    json_object_set_new(root, "written", files);
    add_accuracy(root, report->args, report->quantization, report->accuracy);
    print_object(root);
}
