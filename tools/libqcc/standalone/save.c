/* From a model to an object: which methods go in, and for what sizes its weights are packed. */
#include "ir/infer.h"
#include "ir/ops/custom.h"
#include "passes/self_quantizing/helpers.h"
#include "tools/libqcc/handles.h"
#include "tools/libqcc/standalone/standalone.h"

typedef struct writer {
    qcc_model *model;
    const qcc_options *options;
    ir_arena *arena;
    cg_object *object;
    IR_LIST(cg_object_method) methods;
} writer;

/* The options for one method, without the dimensions that the method lacks. */
static qcc_options options_for(const writer *w, const ir_method *method)
{
    qcc_options options = *w->options;
    ir_table symbols = {w->arena};
    options.method = method->name;
    if (!w->methods.count) /* The entry must have them all. */
        return options;
    options.context = 0;
    for (int i = 1; i < method->graph->params.count; i++) {
        const ir_shape *shape = ir_shape_of(method->graph->params.items[i]);
        ir_bind_symbols(&symbols, shape, shape);
    }
    options.dims.count = options.dims.capacity = 0;
    for (int i = 0; i < w->options->dims.count; i++)
        if (ir_pointer_find(&symbols, ir_dim_symbol(w->model->ctx, w->options->dims.items[i].name)))
            IR_PUSH(w->arena, options.dims, w->options->dims.items[i]);
    return options;
}

static qcc_status add_method(writer *w, const ir_method *original)
{
    qcc_options options = options_for(w, original);
    cg_program *program = IR_NEW(w->arena, cg_program);
    ir_method *method;
    RT_TRY(api_copy_entry(w->model, &options, w->arena, &method));
    RT_TRY(api_lower(method, &options));
    if (ir_first_host_node(method->graph))
        return ir_invalid(ir_first_host_node(method->graph),
                          "expected only nodes that qcc compiles, but the host runs this one");
    RT_TRY(cg_add_to_object(w->object, method, program));
    IR_PUSH(w->arena, w->methods, (cg_object_method){original->name, &program->runnable});
    return QCC_OK;
}

/* The best packed form of a weight depends on the sizes of a run. Where the model has no example
 * inputs, its free axes get these sizes. Runs of other sizes use the same forms, which are right
 * at every size but may be slower. */
enum {
    USUAL_TOKENS = 128,
    USUAL_IMAGE_SIDE = 224,
    SMALL_IMAGE_SIDE = 16, /* For a model that refuses the usual side. */
    EMPTY_PAST = 0,        /* For a decoder's keys and values, which have four axes too. */
};

/* One sample: a sentence, or an image with that side. A rehearsal reads no input but a zero point.
 * Returns false if there are so many free axes that the input would be vast. */
static bool guess_input(const rt_port *port, int64_t length, int64_t side, qcc_array *input)
{
    enum { MOST_GUESSED = 1 << 20 };
    static const int64_t zero;
    *input = (qcc_array){NULL, port->dtype, port->rank, .data = &zero};
    int64_t guessed = 1;
    for (int axis = 0; axis < port->rank; axis++) {
        int64_t size = axis == 0 ? 1 : port->rank < 4 ? length : side;
        size = port->most[axis] >= 0 ? rt_min(size, port->most[axis]) : size;
        input->shape[axis] = port->shape[axis] >= 0 ? port->shape[axis] : size;
        guessed *= port->shape[axis] >= 0 ? 1 : size;
    }
    return guessed <= MOST_GUESSED;
}

static bool bind_guess(rt_context *context, int64_t side, qcc_array *inputs)
{
    int count = context->plan->inputs.count;
    /* A decoder generates one token at a time. */
    int64_t length = context->plan->head.context ? 1 : USUAL_TOKENS;
    for (int i = 0; i < count; i++)
        if (!guess_input(&context->plan->inputs.items[i], length, side, &inputs[i]))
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
    static const int64_t sides[] = {USUAL_IMAGE_SIDE, SMALL_IMAGE_SIDE, EMPTY_PAST};
    cg_object_method *method = &w->methods.items[w->methods.count - 1];
    rt_context *context = api_new_runtime(w->arena, method->program, api_threads(w->options));
    qcc_array *guesses = IR_ARRAY(w->arena, qcc_array, context->plan->inputs.count);
    qcc_arrays *examples;
    RT_TRY(api_example_inputs(w->model, entry, w->arena, &examples));
    bool bound = examples &&
                 rt_bind(context, examples->list.items, qcc_arrays_count(examples), NULL) == QCC_OK;
    for (int i = 0; !bound && i < RT_COUNT(sides); i++)
        bound = bind_guess(context, sides[i], guesses);
    qcc_status status = bound ? rt_rehearse(context, NULL) : QCC_BAD_DATA;
    method->rehearsed = status == QCC_OK ? context : NULL;
    return status == QCC_NO_MEMORY ? rt_no_memory(w->model->ctx->error) : QCC_OK;
}

static bool deals_in_tensors(const ir_graph *graph)
{
    bool only_tensors = true;
    for (int i = 1; i < graph->params.count; i++)
        only_tensors &= graph->params.items[i]->type->kind == IR_TENSOR;
    for (int i = 0; i < graph->last->arg_count; i++)
        only_tensors &= ir_arg(graph->last, i)->type->kind == IR_TENSOR;
    return only_tensors;
}

/* A method that is prepared for a device comes with its helpers, and has its weights packed there.
 */
static qcc_status add_with_helpers(writer *w, const ir_method *method)
{
    RT_TRY(add_method(w, method));
    if (!pass_is_prepared(method))
        return api_target(w->options).on_gpu ? QCC_OK : pack_weights(w, method);
    for (pass_helper helper = 0; helper < PASS_HELPER_COUNT; helper++)
        if (pass_helper_of(method, helper))
            RT_TRY(add_method(w, pass_helper_of(method, helper)));
    return QCC_OK;
}

/* Adds the method that the options name, or else every method that a caller could run. */
static qcc_status add_methods(writer *w)
{
    const ir_module *root = w->model->module;
    ir_method *entry;
    RT_TRY(pass_find_entry(root, w->options->method, &entry));
    RT_TRY(add_with_helpers(w, entry));
    for (int i = 0; !w->options->method && i < root->methods.count; i++) {
        const ir_method *method = root->methods.items[i];
        if (method != entry && !pass_served_by(method) && deals_in_tensors(method->graph) &&
            !ir_first_host_node(method->graph))
            RT_TRY(add_with_helpers(w, method));
    }
    return QCC_OK;
}

qcc_status api_save_standalone(qcc_model *model, const qcc_options *options, const char *path,
                               ir_arena *arena)
{
    qcc_error *error = model->ctx->error;
    writer w = {model, options, arena};
    const char *name, *header_path = fe_with_extension(arena, path, ".h");
    cg_options target;
    cg_object_file object;
    RT_TRY(api_bounded_target(options, arena, &target, error));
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
