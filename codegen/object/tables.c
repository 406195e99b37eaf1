/* Where the pointers of a plan are. Those to functions are linked already. */
#include "codegen/object/data.h"

#define LINK_TABLE(d, type, table) CG_LINK_ARRAY(d, type, (table).items, (table).count)

static void link_check(cg_data *d, const rt_check *check)
{
    cg_link_string(d, &check->place);
    cg_link_string(d, &check->node);
    cg_link_string(d, &check->message);
}

static void link_step(cg_data *d, rt_step *step)
{
    cg_link_string(d, &step->name);
    cg_link_string(d, &step->kind);
    cg_link_string(d, &step->ops);
    for (rt_call *call = step->calls; call < step->calls + RT_COUNT(step->calls); call++) {
        CG_CLEAR_PADDING(call);
        for (int i = 0; i < call->check_count; i++)
            link_check(d, &call->checks[i]);
        if (call->check_count)
            CG_LINK_ARRAY(d, rt_check, call->checks, call->check_count);
    }
}

static void link_schemes(cg_data *d, rt_schemes *schemes)
{
    for (int i = 0; i < schemes->count; i++) {
        CG_CLEAR_PADDING(&schemes->items[i]);
        cg_link_string(d, &schemes->items[i].name);
    }
}

static void link_port(cg_data *d, const rt_port *planned, const qcc_port *described)
{
    cg_link_string(d, &planned->name);
    cg_link_string(d, &planned->type);
    cg_link_string(d, &described->name);
    for (int axis = 0; axis < described->rank; axis++)
        cg_link_string(d, &described->dim_names[axis]);
}

static void link_ports(cg_data *d, rt_stored_method *method)
{
    const rt_plan *plan = &method->plan;
    for (int i = 0; i < plan->inputs.count; i++)
        link_port(d, &plan->inputs.items[i], &method->inputs[i]);
    for (int i = 0; i < plan->outputs.count; i++)
        link_port(d, &plan->outputs.items[i], &method->outputs[i]);
    LINK_TABLE(d, rt_port, plan->inputs);
    LINK_TABLE(d, rt_port, plan->outputs);
    CG_LINK_ARRAY(d, qcc_port, method->inputs, plan->inputs.count);
    CG_LINK_ARRAY(d, qcc_port, method->outputs, plan->outputs.count);
}

static void link_items(cg_data *d, rt_plan *plan)
{
    for (int i = 0; i < plan->guards.count; i++)
        link_check(d, &plan->guards.items[i].blame);
    for (int i = 0; i < plan->slots.count; i++) {
        cg_link(d, (const void *)&plan->slots.items[i].slot, NULL);
        cg_link_string(d, &plan->slots.items[i].place);
        cg_link_string(d, &plan->slots.items[i].name);
    }
    for (int i = 0; i < plan->steps.count; i++)
        link_step(d, &plan->steps.items[i]);
    link_schemes(d, &plan->float_schemes);
    link_schemes(d, &plan->integer_schemes);
}

static void link_device(cg_data *d, rt_device_plan *plan)
{
    static const char name[] = CG_ENTRY_PREFIX "cuda";
    cg_value functions = LLVMGetNamedGlobal(d->b->module, name);
    cg_link(d, (const void *)&plan->functions,
            functions ? functions : LLVMAddGlobal(d->b->module, d->b->i8, name));
    cg_link_string(d, &plan->code);
    cg_link_string(d, &plan->level);
    for (int i = 0; i < plan->kernels.count; i++) {
        cg_link_string(d, &plan->kernels.items[i].name);
        cg_link_string(d, &plan->kernels.items[i].algorithm);
    }
    for (int i = 0; i < plan->checks.count; i++)
        link_check(d, &plan->checks.items[i]);
    LINK_TABLE(d, rt_device_kernel, plan->kernels);
    LINK_TABLE(d, rt_launch_rule, plan->launches);
    LINK_TABLE(d, rt_check, plan->checks);
}

void cg_link_method(cg_data *d, rt_stored_method *method)
{
    rt_plan *plan = &method->plan;
    cg_link_string(d, &method->name);
    cg_link_string(d, &plan->place);
    link_ports(d, method);
    link_items(d, plan);
    if (plan->device.functions)
        link_device(d, &plan->device);
    LINK_TABLE(d, rt_size_rule, plan->sizes);
    LINK_TABLE(d, rt_guard, plan->guards);
    LINK_TABLE(d, rt_slot_rule, plan->slots);
    LINK_TABLE(d, rt_store, plan->stores);
    LINK_TABLE(d, rt_buffer_rule, plan->buffers);
    LINK_TABLE(d, rt_word_rule, plan->words);
    LINK_TABLE(d, rt_step, plan->steps);
}
