/* From a model to an object: which methods go in, and for what sizes its weights are packed. */
#include "passes/device/helpers.h"
#include "tools/libqcc/handles.h"
#include "tools/libqcc/standalone/standalone.h"

typedef struct writer {
    qcc_model *model;
    const qcc_options *options;
    ir_arena *arena;
    cg_object *object;
    IR_LIST(cg_object_method) methods;
} writer;

static qcc_status add_method(writer *w, const ir_method *original)
{
    qcc_options options = *w->options;
    options.method = original->name;
    if (original->graph->params.count == 1)
        options.dims.count = 0; /* Some helpers take no inputs, and so have no dimensions. */
    qcc_program *program = ir_copy(w->arena, &(qcc_program){w->arena}, 1, sizeof *program);
    ir_method *method;
    RT_TRY(api_copy_entry(w->model, &options, w->arena, &method));
    RT_TRY(api_lower(method, &options));
    RT_TRY(cg_add_to_object(w->object, method, &program->code.plan));
    api_describe_plan(program, method->graph);
    IR_PUSH(w->arena, w->methods,
            (cg_object_method){original->name, &program->code.plan, program->inputs.items,
                               program->outputs.items});
    return api_add_bounds(program, &options, w->model->ctx->error);
}

/* One sample: a sentence, or an image with that side. A rehearsal reads no input but a zero point.
 * Returns false if there are so many free axes that the input would be vast. */
static bool guess_input(const qcc_port *port, int64_t side, qcc_array *input)
{
    enum { LENGTH = 128, MOST_GUESSED = 1 << 20 };
    static const int64_t zero;
    *input = (qcc_array){NULL, port->dtype, port->rank, .data = &zero};
    int64_t guessed = 1;
    for (int axis = 0; axis < port->rank; axis++) {
        int64_t size = axis == 0 ? 1 : port->rank < 4 ? LENGTH : side;
        size = port->most[axis] >= 0 ? rt_min(size, port->most[axis]) : size;
        input->shape[axis] = port->shape[axis] >= 0 ? port->shape[axis] : size;
        guessed *= port->shape[axis] >= 0 ? 1 : size;
    }
    return guessed <= MOST_GUESSED;
}

static bool bind_guess(rt_context *context, const qcc_port *ports, int64_t side, qcc_array *inputs)
{
    int count = context->plan->inputs.count;
    for (int i = 0; i < count; i++)
        if (!guess_input(&ports[i], side, &inputs[i]))
            return false;
    /* Even if this fails, it works out the axes that repeat a name or are expressions. */
    rt_bind(context, inputs, (size_t)count, NULL);
    for (int i = 0; i < count; i++)
        for (int axis = 0; axis < inputs[i].rank; axis++)
            inputs[i].shape[axis] = context->sizes[context->plan->inputs.items[i].dims[axis]];
    return rt_bind(context, inputs, (size_t)count, NULL) == QCC_OK;
}

/* If no sizes that suit the method are at hand, the weights stay as they are, and the first run
 * packs them. */
static qcc_status pack_weights(writer *w, const ir_method *entry)
{
    static const int64_t sides[] = {224, 16, 0}; /* The last is for a decoder's past. */
    cg_object_method *method = &w->methods.items[0];
    rt_context *context = api_new_runtime(w->arena, method->plan, api_threads(w->options));
    qcc_array *guesses = IR_ARRAY(w->arena, qcc_array, method->plan->inputs.count);
    qcc_arrays *examples;
    RT_TRY(api_example_inputs(w->model, entry, w->arena, &examples));
    bool bound = examples &&
                 rt_bind(context, examples->list.items, qcc_arrays_count(examples), NULL) == QCC_OK;
    for (int i = 0; !bound && i < RT_COUNT(sides); i++)
        bound = bind_guess(context, method->inputs, sides[i], guesses);
    qcc_status status = bound ? rt_rehearse(context, NULL) : QCC_BAD_DATA;
    method->rehearsed = status == QCC_OK ? context : NULL;
    return status == QCC_NO_MEMORY ? rt_no_memory(w->model->ctx->error) : QCC_OK;
}

static qcc_status add_methods(writer *w)
{
    ir_method *entry;
    RT_TRY(pass_find_entry(w->model->module, w->options->method, &entry));
    RT_TRY(add_method(w, entry));
    if (!pass_is_prepared(entry))
        return api_target(w->options).on_gpu ? QCC_OK : pack_weights(w, entry);
    for (pass_helper helper = 0; helper < PASS_HELPER_COUNT; helper++)
        if (pass_helper_of(entry, helper))
            RT_TRY(add_method(w, pass_helper_of(entry, helper)));
    return QCC_OK;
}

qcc_status api_save_standalone(qcc_model *model, const qcc_options *options, const char *path,
                               ir_arena *arena)
{
    qcc_error *error = model->ctx->error;
    writer w = {model, options, arena};
    const char *name, *header_path = fe_with_extension(arena, path, ".h");
    cg_options target = api_target(options);
    cg_object_file object;
    RT_TRY(api_object_name(arena, path, &name, error));
    RT_TRY(api_check_header_path(model->ctx, arena, header_path));
    RT_TRY(cg_begin_object(arena, &target, &w.object, error));
    RT_TRY(add_methods(&w));
    RT_TRY(cg_finish_object(w.object, name, w.methods.items, w.methods.count, &object, error));
    fe_chunk code = {object.data, object.size};
    fe_chunk header = api_write_header(arena, name, &object, w.methods.items, w.methods.count);
    if (fe_has_extension(path, ".so"))
        RT_TRY(api_link_shared(arena, &object, path, &code, error));
    return fe_write_files((fe_file[]){{path, &code, 1}, {header_path, &header, 1}}, 2, error);
}
