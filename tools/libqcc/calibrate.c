/* Observers' attributes are shared between a model and its programs, so calibrating is no more than
 * compiling the observed method and running it. */
#include "frontend/samples/variation.h"
#include "tools/libqcc/accuracy/notebook.h"
#include "tools/libqcc/handles.h"

#include <string.h>

typedef struct calibration {
    qcc_model *model;
    qcc_error *error;
    fe_samples *samples;
    qcc_program *program;
    qcc_context *context;
    fe_variation variation;
    rt_tensor **sums; /* Of each output over the samples; NULL if only observers run. */
} calibration;

static void release(void *resource)
{
    calibration *c = resource;
    qcc_context_free(c->context);
    qcc_program_free(c->program);
}

qcc_options api_host_options(const qcc_options *options)
{
    qcc_options host = *api_options(NULL);
    host.method = options->method;
    host.host_ops = options->host_ops;
    host.threads = options->threads;
    host.interpret = options->interpret;
    return host;
}

static qcc_status compile(calibration *c, const qcc_options *options)
{
    static const pass *const flatten[] = {&pass_inline, &pass_keep_observations, NULL};
    static const pass *const whole[] = {&pass_inline, NULL};
    qcc_options host = api_host_options(options);
    RT_TRY(api_compile(c->model, &host, c->sums ? whole : flatten, &c->program, c->error));
    return qcc_context_new(c->program, &c->context, c->error);
}

static qcc_status run_sample(calibration *c, int64_t index)
{
    const qcc_array *inputs;
    const char *source;
    RT_TRY(fe_read_sample(c->samples, index, &inputs, &source));
    fe_watch_sample(&c->variation, inputs, (size_t)c->program->inputs.count);
    qcc_error failure;
    qcc_status status = qcc_run(c->context, inputs, (size_t)c->program->inputs.count, &failure);
    c->model->ctx->error = c->error; /* The interpreter reports through the model. */
    if (status == QCC_OK)
        return QCC_OK;
    return rt_fail(c->error, status, source, "cannot calibrate on this data\n%s", failure.message);
}

static void add_outputs(const calibration *c)
{
    for (int i = 0; c->sums && i < c->program->outputs.count; i++) {
        const float *output = qcc_context_output(c->context, (size_t)i)->data;
        float *sums = c->sums[i]->data;
        for (int64_t j = 0; j < c->sums[i]->count; j++)
            sums[j] += output[j];
    }
}

static qcc_status run_samples(calibration *c, const qcc_options *options)
{
    int64_t count = fe_sample_count(c->samples);
    RT_TRY(api_progress(options, "calibrate", 0, count, c->error));
    RT_TRY(compile(c, options));
    for (int64_t i = 0; i < count; i++) {
        RT_TRY(run_sample(c, i));
        add_outputs(c);
        RT_TRY(api_progress(options, "calibrate", i + 1, count, c->error));
    }
    c->model->quantization.samples = count;
    return fe_check_variation(&c->variation, options->calibrate, c->error);
}

typedef struct saved_state {
    rt_slot *slot;
    rt_tensor *tensor;
} saved_state;

static void restore(void *resource)
{
    saved_state *saved = resource;
    rt_tensor_assign(&saved->slot->tensor, saved->tensor);
    rt_tensor_release(saved->tensor);
}

void api_save_state(ir_arena *arena, const ir_graph *graph)
{
    IR_EACH_NESTED_NODE (n, graph) {
        if (n->op != &ir_op_set_attr)
            continue;
        rt_slot *slot = ir_attribute_of(n)->slot;
        saved_state *saved = IR_NEW(arena, saved_state);
        *ir_arena_defer(arena, restore) = saved;
        *saved = (saved_state){slot, rt_tensor_retain(slot->tensor)};
    }
}

qcc_status api_open_samples(ir_arena *arena, const qcc_model *model, const ir_method *method,
                            const qcc_options *options, fe_samples **out)
{
    fe_sample_options images = options->images;
    images.model_path = model->path;
    return fe_open_samples(arena, options->calibrate, method, &images, out);
}

static qcc_status run_on_samples(qcc_model *model, const ir_method *method,
                                 const qcc_options *options, rt_tensor **sums)
{
    ir_arena *arena = ir_arena_new(model->arena);
    calibration *c = IR_NEW(arena, calibration);
    *c = (calibration){model, model->ctx->error, .variation = {arena}, sums};
    *ir_arena_defer(arena, release) = c;
    api_save_state(arena, method->graph); /* Running the samples changes the state. */
    qcc_status status = api_open_samples(arena, model, method, options, &c->samples);
    if (status == QCC_OK)
        status = run_samples(c, options);
    ir_arena_free(arena);
    return status;
}

static qcc_status observe_samples(qcc_model *model, const ir_method *method,
                                  const qcc_options *options)
{
    return run_on_samples(model, method, options, NULL);
}

typedef struct lender {
    pass_calibration base;
    qcc_model *model;
    const qcc_options *options;
} lender;

static qcc_status sum_results(const pass_calibration *self, const ir_method *method,
                              ir_arena *arena, rt_tensor **sums)
{
    const lender *l = (const lender *)self;
    for (int i = 0; i < method->graph->last->arg_count; i++) {
        const ir_shape *shape = ir_shape_of(ir_arg(method->graph->last, i));
        int64_t dims[QCC_MAX_RANK];
        for (int axis = 0; axis < shape->rank; axis++)
            dims[axis] = shape->dims[axis]->constant;
        sums[i] = ir_tensor_new(arena, QCC_F32, shape->rank, dims);
        memset(sums[i]->data, 0, rt_tensor_bytes(sums[i]));
    }
    qcc_options options = *l->options;
    options.method = method->name;
    return run_on_samples(l->model, method, &options, sums);
}

const pass_calibration *api_lend_calibration(ir_arena *arena, qcc_model *model,
                                             const qcc_options *options)
{
    if (!options->calibrate)
        return NULL;
    return ir_copy(arena, &(lender){{sum_results}, model, options}, 1, sizeof(lender));
}

bool api_can_calibrate(const qcc_options *options)
{
    return options->calibrate || options->observations.count;
}

qcc_status api_calibrate(qcc_model *model, const ir_method *method, const qcc_options *options)
{
    if (options->observations.count)
        RT_TRY(api_restore_observations(model, method, options->observations));
    else if (options->notebook)
        RT_TRY(api_recall_or_observe(model, method, options, observe_samples));
    else
        RT_TRY(observe_samples(model, method, options));
    api_record_observations(model, method, options->observations);
    return QCC_OK;
}
