#include "codegen/method.h"
#include "codegen/module.h"
#include "codegen/object/data.h"
#include "runtime/drivers/table.h"

#include <stddef.h>
#include <string.h>

#define TEXT(tokens) #tokens
#define EXPANDED_TEXT(tokens) TEXT(tokens)
/* What the names of the runtime's symbols start with. */
#define ENTRY_PREFIX EXPANDED_TEXT(RT_ENTRY())

/* Code reaches data by 32-bit offsets, and the host's program needs part of that range too. */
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
    object->options.profile = false;
    /* An object for a GPU has only tables for its host, which any CPU will run. */
    cg_options host = {.triple = options->triple, .cpu = "generic"};
    RT_TRY(cg_open_builder(arena, options->on_gpu ? &host : options, false, &object->b, error));
    object->b->standalone = true;
    return QCC_OK;
}

static qcc_status add_for_gpu(cg_object *object, const ir_method *method, cg_program *program)
{
    ir_arena *arena = object->b->arena;
    qcc_error *error = method->graph->ctx->error;
    cg_builder *b;
    RT_TRY(cg_open_builder(arena, &object->options, false, &b, error));
    b->standalone = true;
    RT_TRY(cg_plan_method(b, method, &object->options, arena, program));
    return cg_add_device_code(b, arena, &program->runnable.plan, error);
}

qcc_status cg_add_to_object(cg_object *object, const ir_method *method, cg_program *program)
{
    if (object->options.on_gpu)
        return add_for_gpu(object, method, program);
    return cg_plan_method(object->b, method, &object->options, object->b->arena, program);
}

/* ---- Data ---- */

static rt_stored_method store_method(cg_data *d, const cg_object_method *method)
{
    const rt_plan *plan = &method->program->plan;
    rt_stored_method stored = {cg_store_items(d, method->name, 1, strlen(method->name) + 1)};
    stored.head = cg_store_items(d, &plan->head, 1, sizeof plan->head);
#define STORE_TABLE(type, name) \
    stored.tables.name = cg_store_items(d, plan->name.items, plan->name.count, sizeof(type));
    RT_PLAN_TABLES(STORE_TABLE)
#undef STORE_TABLE
    return stored;
}

/* Kernels are private, so that several objects can be linked together. */
static cg_value store_functions(cg_builder *b)
{
    cg_value *table = IR_ARRAY(b->arena, cg_value, b->exports.count + 1);
    table[0] = LLVMConstNull(b->pointer);
    for (int i = 0; i < b->exports.count; i++) {
        table[i + 1] = LLVMGetNamedFunction(b->module, b->exports.items[i]);
        LLVMSetLinkage(table[i + 1], LLVMInternalLinkage);
    }
    return cg_in_memory(b, LLVMConstArray2(b->pointer, table, (uint64_t)b->exports.count + 1));
}

static cg_value store_drivers(cg_builder *b, const cg_object_method *methods, int count)
{
#define NAME(driver, name) [driver] = ENTRY_PREFIX "drive_" #name,
    static const char *const names[RT_LAUNCH + 1] = {RT_DRIVERS(NAME)};
#undef NAME
    bool is_used[RT_COUNT(names)] = {0};
    for (const cg_object_method *m = methods; m < methods + count; m++)
        for (int i = 0; i < m->program->plan.steps.count; i++)
            is_used[m->program->plan.steps.items[i].driver] = true;
    cg_value table[RT_COUNT(names)];
    cg_type type = LLVMFunctionType(b->i32, &b->pointer, 1, false);
    for (int i = 0; i < RT_COUNT(names); i++)
        table[i] = is_used[i] && names[i] ? LLVMAddFunction(b->module, names[i], type)
                                          : LLVMConstNull(b->pointer);
    return cg_in_memory(b, LLVMConstArray2(b->pointer, table, RT_COUNT(table)));
}

/* Stores the methods, weights and tables, and returns the address of the rt_object. */
static cg_value store_object(cg_data *d, const cg_object_method *methods, int count, bool on_gpu)
{
    cg_builder *b = d->b;
    rt_stored_method *stored = IR_ARRAY(b->arena, rt_stored_method, count);
    rt_object *object = IR_NEW(b->arena, rt_object);
    object->layout = rt_layout();
    object->needs = b->target->needs;
    for (int i = 0; i < count; i++)
        stored[i] = store_method(d, &methods[i]);
    cg_store_weights(d, object, methods, stored, count);
    object->methods = cg_store_items(d, stored, count, sizeof *stored);

    cg_value fields[5];
    fields[0] =
        LLVMConstStringInContext2(b->llvm, (const char *)object, offsetof(rt_object, data), true);
    fields[1] = cg_finish_data(d);
    fields[2] = store_functions(b);
    fields[3] = store_drivers(b, methods, count);
    fields[4] =
        on_gpu ? LLVMAddGlobal(b->module, b->i8, ENTRY_PREFIX "cuda") : LLVMConstNull(b->pointer);
    cg_value global =
        cg_in_memory(b, LLVMConstStructInContext(b->llvm, fields, RT_COUNT(fields), true));
    LLVMSetAlignment(global, sizeof(int64_t));
    return global;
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
    const char *callee = ir_format(b->arena, "%s%s", ENTRY_PREFIX, name);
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
    const rt_plan *plan = &methods[0].program->plan;
    cg_data d = cg_data_new(b);
    add_entry(b, name, "open", store_object(&d, methods, count, object->options.on_gpu));
    if (d.size > LARGEST_DATA)
        return rt_fail(error, QCC_UNSUPPORTED, rt_place(plan),
                       "expected at most %zu MiB of packed weights in an object, found %zu",
                       LARGEST_DATA >> 20, d.size >> 20);
    static const char *const plain[] = {RT_PLAIN_ENTRIES};
    for (int i = 0; i < RT_COUNT(plain); i++)
        add_entry(b, name, plain[i], NULL);
    *out = (cg_object_file){.triple = b->target->triple,
                            .cpu = object->options.on_gpu ? rt_string(plan, plan->head.gpu.level)
                                                          : b->target->cpu,
                            .is_native = b->target->is_native};
    RT_TRY(cg_finish_module(b, error));
    return cg_write_object_file(b, &out->data, &out->size, error);
}
