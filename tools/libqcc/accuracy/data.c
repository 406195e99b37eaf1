/* The real data on which a lab runs. */
#include "tools/libqcc/accuracy/lab.h"

#include "frontend/samples/variation.h"

#include <math.h>
#include <string.h>

/* Two samples can show that an output is constant, and many more tell little new. */
enum { FEWEST_SAMPLES = 2, MOST_SAMPLES = 256 };

static qcc_status find_data(api_lab *lab, const ir_method *signature)
{
    const qcc_options *options = lab->options;
    if (!lab->given && options->calibrate) {
        lab->input_count = (size_t)signature->graph->params.count - 1;
        return api_open_samples(lab->arena, lab->model, signature, options, &lab->samples);
    }
    if (!lab->given) {
        qcc_arrays *examples;
        RT_TRY(api_example_inputs(lab->model, signature, lab->arena, &examples));
        if (!examples || !examples->list.items)
            return rt_fail(lab->error, QCC_BAD_USAGE, NULL,
                           "measuring accuracy needs real data: give calibration data or inputs");
        lab->given = examples->list.items;
        lab->given_count = (size_t)examples->list.count;
    }
    lab->input_count = lab->given_count;
    for (size_t i = 0; i < lab->given_count; i++)
        if (rt_array_flaw(&lab->given[i]))
            return rt_fail(lab->error, QCC_BAD_DATA, NULL, "input %zu has %s", i,
                           rt_array_flaw(&lab->given[i]));
    return QCC_OK;
}

static ir_table name_parameters(ir_arena *arena, const ir_graph *graph)
{
    ir_table named = {arena};
    for (int i = graph->params.count - 1; i > 0; i--)
        if (graph->params.items[i]->name)
            *ir_name_place(&named, graph->params.items[i]->name) = graph->params.items[i];
    return named;
}

/* NULL if there is none, which a run will report. */
static const ir_value *parameter_for(const ir_graph *graph, const ir_table *named,
                                     const qcc_array *array, size_t index)
{
    if (array->name)
        return ir_name_find(named, array->name);
    return index + 1 < (size_t)graph->params.count ? graph->params.items[index + 1] : NULL;
}

static void bind_sizes(api_lab *lab)
{
    const ir_graph *graph = lab->exact->graph;
    ir_table named = name_parameters(lab->arena, graph);
    lab->sizes = (ir_table){lab->arena};
    for (size_t i = 0; i < lab->input_count; i++) {
        const ir_value *param = parameter_for(graph, &named, &lab->inputs[i], i);
        ir_shape shape = ir_static_shape(graph->ctx, lab->inputs[i].rank, lab->inputs[i].shape);
        if (param)
            ir_bind_symbols(&lab->sizes, ir_shape_of(param), &shape);
    }
    IR_EACH_NESTED_NODE (n, graph)
        lab->work += pass_multiply_adds(n, &lab->sizes);
}

/* The size of a batch: a symbol that is every input's first dimension, and no other; or 0. */
static int64_t batch_size(const api_lab *lab, const ir_graph *graph)
{
    ir_dim batch = NULL;
    for (int i = 1; i < graph->params.count; i++) {
        const ir_shape *shape = ir_shape_of(graph->params.items[i]);
        if (!shape->rank || (batch && shape->dims[0] != batch))
            return 0;
        batch = shape->dims[0];
        for (int axis = 1; axis < shape->rank; axis++)
            if (shape->dims[axis] == batch)
                return 0;
    }
    ir_dim size = batch && strstr(ir_dim_text(graph->ctx, batch), "batch")
                      ? ir_pointer_find(&lab->sizes, batch)
                      : NULL;
    return size ? size->constant : 0;
}

qcc_status api_open_data(api_lab *lab, const qcc_options *fixed)
{
    ir_method *signature;
    ir_arena *scratch = ir_arena_new(lab->arena);
    RT_TRY(api_copy_entry(lab->model, fixed, scratch, &signature));
    RT_TRY(find_data(lab, signature));
    lab->inputs = IR_ARRAY(lab->arena, qcc_array, lab->input_count);
    RT_TRY(api_load_sample(lab, (api_selection){1}, 0));
    bind_sizes(lab);
    lab->rows = lab->samples ? 0 : batch_size(lab, signature->graph);
    ir_arena_free(scratch);
    return QCC_OK;
}

int64_t api_sample_count(const api_lab *lab)
{
    return lab->samples ? fe_sample_count(lab->samples) : 1;
}

api_selection api_select(const api_lab *lab, double work)
{
    double runs = work / fmax(lab->work, 1), rows = fmax(runs * (double)lab->rows, FEWEST_SAMPLES);
    int64_t samples = (int64_t)fmax(fmin(runs, MOST_SAMPLES), FEWEST_SAMPLES);
    return (api_selection){rt_min(samples, api_sample_count(lab)),
                           rows < (double)lab->rows ? (int64_t)rows : 0};
}

qcc_status api_load_sample(api_lab *lab, api_selection selection, int64_t index)
{
    const qcc_array *arrays = lab->given;
    int64_t count = api_sample_count(lab);
    if (selection.samples < count)
        index = index * count / selection.samples;
    if (lab->samples)
        RT_TRY(fe_read_sample(lab->samples, index, &arrays, &lab->source));
    for (size_t i = 0; i < lab->input_count; i++) {
        lab->inputs[i] = arrays[i];
        if (selection.rows && arrays[i].shape[0] == lab->rows)
            lab->inputs[i].shape[0] = selection.rows;
    }
    return QCC_OK;
}

qcc_status api_check_data_varies(api_lab *lab)
{
    fe_variation variation = {lab->arena, .varies = lab->input_count == 0};
    api_selection all = {api_sample_count(lab)};
    for (int64_t i = 0; i < all.samples && !variation.varies; i++) {
        RT_TRY(api_load_sample(lab, all, i));
        fe_watch_sample(&variation, lab->inputs, lab->input_count);
    }
    return fe_check_variation(
        &variation, lab->samples ? lab->options->calibrate : lab->exact->loc.file, lab->error);
}
