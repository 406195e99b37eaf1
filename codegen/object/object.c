#include "codegen/jit.h"
#include "codegen/method.h"
#include "codegen/object/data.h"

#include <string.h>

/* Code reaches data by 32-bit offsets, and the host's program needs some of those too. */
static const size_t LARGEST_DATA = (size_t)1900 << 20;

struct cg_object {
    cg_builder *b;
    cg_options options;
};

qcc_status cg_begin_object(ir_arena *arena, const cg_options *options, cg_object **out,
                           qcc_error *error)
{
    cg_object *object = *out = IR_NEW(arena, cg_object);
    object->options = *options;
    /* An object for a GPU has only tables for its host, which any CPU will run. */
    cg_options host = {.triple = options->triple, .cpu = "generic"};
    RT_TRY(cg_open_builder(arena, options->on_gpu ? &host : options, false, &object->b, error));
    object->b->standalone = true;
    return QCC_OK;
}

static qcc_status add_for_gpu(cg_object *object, const ir_method *method, rt_plan *plan)
{
    ir_arena *arena = object->b->arena;
    qcc_error *error = method->graph->ctx->error;
    cg_builder *b;
    RT_TRY(cg_open_builder(arena, &object->options, false, &b, error));
    b->standalone = true;
    RT_TRY(cg_plan_method(b, method, &object->options, arena, plan));
    return cg_add_device_code(b, arena, plan, error);
}

qcc_status cg_add_to_object(cg_object *object, const ir_method *method, rt_plan *plan)
{
    cg_builder *b = object->b;
    if (object->options.on_gpu)
        return add_for_gpu(object, method, plan);
    RT_TRY(cg_plan_method(b, method, &object->options, b->arena, plan));
    /* Drivers ask whether a function exists, even in a rehearsal. */
    for (int i = 0; i < b->exports.count; i++)
        memset(b->exports.items[i].place, 0xFF, sizeof(rt_tile_fn));
    return QCC_OK;
}

/* ---- Data ---- */

/* Kernels are private, so that several objects can be linked together. */
static void link_functions(cg_data *d)
{
    for (int i = 0; i < d->b->exports.count; i++) {
        cg_value function = LLVMGetNamedFunction(d->b->module, d->b->exports.items[i].name);
        LLVMSetLinkage(function, LLVMInternalLinkage);
        cg_link(d, d->b->exports.items[i].place, function);
    }
}

static void copy_plan(cg_data *d, rt_plan *copy, const rt_plan *plan)
{
    *copy = *plan;
    copy->extents = NULL; /* An object cannot be profiled. */
    for (size_t at = 0; at < sizeof *plan; at += sizeof(void *)) {
        cg_value function = ir_pointer_find(&d->links, (const char *)plan + at);
        if (function)
            cg_link(d, (const char *)copy + at, function);
    }
}

static cg_value store_object(cg_data *d, const cg_object_method *methods, int count)
{
    rt_stored_method *stored = IR_ARRAY(d->b->arena, rt_stored_method, count);
    rt_object *object = IR_NEW(d->b->arena, rt_object);
    *object = (rt_object){rt_layout(), d->b->target->needs, count, .methods = stored};
    link_functions(d);
    for (int i = 0; i < count; i++) {
        stored[i] = (rt_stored_method){methods[i].name, .inputs = methods[i].inputs,
                                       .outputs = methods[i].outputs};
        copy_plan(d, &stored[i].plan, methods[i].plan);
        cg_link_method(d, &stored[i]);
    }
    cg_link_weights(d, object, methods);
    CG_LINK_ARRAY(d, rt_stored_method, object->methods, count);
    return cg_structures(d, object, sizeof *object);
}

/* ---- Functions ---- */

/* Jumps to the runtime's function, with `first` before the arguments unless that is NULL. On every
 * target, six arguments and a result of up to 64 bits travel in registers whatever their types. */
static void add_entry(cg_builder *b, const char *prefix, const char *name, cg_value first)
{
    enum { COUNT = 6 };
    cg_type types[COUNT];
    cg_value args[COUNT];
    for (int i = 0; i < COUNT; i++)
        types[i] = b->pointer;
    cg_type type = LLVMFunctionType(b->pointer, types, COUNT, false);
    const char *callee = ir_format(b->arena, "%s%s", CG_ENTRY_PREFIX, name);
    b->function = LLVMAddFunction(b->module, ir_format(b->arena, "%s_%s", prefix, name), type);
    LLVMPositionBuilderAtEnd(b->ir, LLVMAppendBasicBlockInContext(b->llvm, b->function, "body"));
    for (int i = 0; i < COUNT; i++)
        args[i] = first && i == 0 ? first : cg_param(b, i - (first != NULL));
    cg_value call =
        LLVMBuildCall2(b->ir, type, LLVMAddFunction(b->module, callee, type), args, COUNT, "");
    LLVMSetTailCallKind(call, LLVMTailCallKindMustTail);
    LLVMBuildRet(b->ir, call);
}

qcc_status cg_finish_object(cg_object *object, const char *name, const cg_object_method *methods,
                            int count, cg_object_file *out, qcc_error *error)
{
    cg_builder *b = object->b;
    cg_data d = {b, {b->arena}, {b->arena}};
    add_entry(b, name, "open", store_object(&d, methods, count));
    if (d.size > LARGEST_DATA)
        return rt_fail(error, QCC_UNSUPPORTED, methods[0].plan->place,
                       "expected at most %zu MiB of packed weights in an object, found %zu",
                       LARGEST_DATA >> 20, d.size >> 20);
    static const char *const plain[] = {RT_PLAIN_ENTRIES};
    for (int i = 0; i < RT_COUNT(plain); i++)
        add_entry(b, name, plain[i], NULL);
    *out = (cg_object_file){.triple = b->target->triple,
                            .cpu = object->options.on_gpu ? methods[0].plan->device.level
                                                          : b->target->cpu,
                            .is_native = b->target->is_native};
    RT_TRY(cg_finish_module(b, error));
    return cg_write_object_file(b, &out->data, &out->size, error);
}
