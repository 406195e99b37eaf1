#include "codegen/codegen.h"

#include "codegen/cpu/steps.h"
#include "codegen/cuda/level.h"
#include "codegen/cuda/steps.h"
#include "codegen/jit.h"
#include "codegen/method.h"
#include "codegen/plan/needed_forms.h"

static qcc_status check_sizes(const cg_planner *p)
{
    if (!p->overflows)
        return QCC_OK;
    return ir_fail(p->ctx, QCC_UNSUPPORTED, p->method->loc,
                   "cannot work out a size in @%s: " IR_DIM_LIMITS, p->method->name);
}

qcc_status cg_open_builder(ir_arena *arena, const cg_options *options, bool to_run,
                           cg_builder **out, qcc_error *error)
{
    cg_target *target = IR_NEW(arena, cg_target);
    RT_TRY((options->on_gpu ? gpu_open_target : cg_open_target)(arena, options, to_run, target,
                                                                error));
    *out = cg_builder_new(arena, target);
    return QCC_OK;
}

qcc_status cg_plan_method(cg_builder *b, const ir_method *method, const cg_options *options,
                          ir_arena *keep, cg_program *program)
{
    cg_planner p;
    RT_TRY(cg_begin_plan(&p, method, options, keep, b->arena, program));
    program->cpu = ir_strdup(keep, b->target->cpu);
    if (options->on_gpu)
        RT_TRY(gpu_plan_steps(&p, b));
    else
        cg_plan_cpu_steps(&p, b);
    return check_sizes(&p);
}

/* Makes the plan in `keep`, and the LLVM module in `scratch`. */
static qcc_status generate(const ir_method *method, const cg_options *options, bool to_run,
                           ir_arena *keep, ir_arena *scratch, cg_program *program, cg_builder **out)
{
    qcc_error *error = method->graph->ctx->error;
    RT_TRY(cg_open_builder(scratch, options, to_run, out, error));
    return cg_plan_method(*out, method, options, keep, program);
}

qcc_status cg_add_device_code(cg_builder *b, ir_arena *keep, rt_plan *plan, qcc_error *error)
{
    ir_text text = {keep};
    ir_write(&text, plan->text.items, (size_t)plan->text.count);
    plan->head.gpu.code = plan->text.count;
    RT_TRY(cg_finish_module(b, error));
    RT_TRY(cg_write_assembly(b, &text, error));
    plan->text.items = (char *)ir_string(&text);
    plan->text.count = plan->text.capacity = (int)text.size + 1;
    return QCC_OK;
}

static void unload_from_device(void *data)
{
    const rt_program *program = data;
    program->device->unload(program->loaded);
}

static qcc_status load_on_device(cg_builder *b, ir_arena *keep, rt_program *program,
                                 qcc_error *error)
{
    RT_TRY(cg_add_device_code(b, keep, &program->plan, error));
    *ir_arena_defer(keep, unload_from_device) = program;
    return program->device->load(program, ir_arena_allocator(keep), error);
}

qcc_status cg_compile(const ir_method *method, const cg_options *options, ir_arena *arena,
                      cg_program *out)
{
    ir_arena *scratch = ir_arena_new(arena);
    qcc_error *error = method->graph->ctx->error;
    rt_program *program = &out->runnable;
    cg_builder *b;
    qcc_status status = generate(method, options, true, arena, scratch, out, &b);
    if (status == QCC_OK) {
        program->cache = options->cache;
        program->needed_forms = options->on_gpu ? NULL : cg_needed_forms(arena, &program->plan);
        status = options->on_gpu ? load_on_device(b, arena, program, error)
                                 : cg_load_module(b, options, arena, &program->functions, error);
    }
    ir_arena_free(scratch);
    return status;
}

qcc_status cg_list(const ir_method *method, const cg_options *options, cg_listing listing,
                   ir_text *out)
{
    ir_arena *scratch = ir_arena_new(out->arena);
    cg_builder *b;
    qcc_status status = generate(method, options, false, scratch, scratch, &(cg_program){0}, &b);
    if (status == QCC_OK)
        status = cg_finish_module(b, method->graph->ctx->error);
    if (status == QCC_OK && listing == CG_ASSEMBLY)
        status = cg_write_assembly(b, out, method->graph->ctx->error);
    else if (status == QCC_OK)
        cg_write_llvm_ir(b, out);
    ir_arena_free(scratch);
    return status;
}

qcc_status cg_plan_signature(const ir_method *method, const cg_options *options, ir_arena *arena,
                             cg_program *out)
{
    ir_arena *scratch = ir_arena_new(arena);
    cg_planner p;
    qcc_status status = cg_begin_plan(&p, method, options, arena, scratch, out);
    if (status == QCC_OK)
        cg_close_block(&p, RT_RETURN, RT_NONE);
    ir_arena_free(scratch);
    return status;
}
