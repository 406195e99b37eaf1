/* Running a program of stages. One stage's outputs are the next one's inputs, with no copy. */
#include "tools/libqcc/partition.h"

struct api_stage_runner {
    const qcc_program *program;
    rt_context *whole;
    qcc_array *values, *args;
    qcc_context *contexts[]; /* By stage. */
};

static qcc_array *new_arrays(const rt_context *whole, int64_t count)
{
    return rt_alloc(whole->allocator, (size_t)count * sizeof(qcc_array));
}

api_stage_runner *api_stage_runner_new(const qcc_program *program, rt_context *whole)
{
    size_t contexts = (size_t)program->stages.count * sizeof(qcc_context *);
    api_stage_runner *runner = rt_alloc_zeroed(whole->allocator, sizeof *runner + contexts);
    if (!runner)
        return NULL;
    *runner = (api_stage_runner){program, whole};
    int64_t values = program->inputs.count, args = 0;
    bool complete = true;
    for (int i = 0; complete && i < program->stages.count; i++) {
        const qcc_program *stage = program->stages.items[i].program;
        values += stage->outputs.count;
        args = rt_max(args, stage->inputs.count);
        complete = qcc_context_new(stage, &runner->contexts[i], NULL) == QCC_OK;
        if (complete) {
            rt_pool_free(runner->contexts[i]->runtime->pool);
            runner->contexts[i]->runtime->pool = whole->pool;
            runner->contexts[i]->runtime->stop = whole->stop;
        }
    }
    runner->values = new_arrays(whole, values);
    runner->args = new_arrays(whole, args);
    if (complete && runner->values && runner->args)
        return runner;
    api_stage_runner_free(runner);
    return NULL;
}

void api_stage_runner_free(api_stage_runner *runner)
{
    if (!runner)
        return;
    for (int i = 0; i < runner->program->stages.count && runner->contexts[i]; i++) {
        runner->contexts[i]->runtime->pool = NULL;
        qcc_context_free(runner->contexts[i]);
    }
    rt_free(runner->values);
    rt_free(runner->args);
    rt_free(runner);
}

const qcc_context *api_stage_context(const api_stage_runner *runner, int stage)
{
    return runner->contexts[stage];
}

/* Returns the place for the next stage's. */
static qcc_timing *record(const api_stage *stage, const qcc_context *context, double seconds,
                          qcc_timing *timings)
{
    if (stage->on_host)
        *timings++ =
            (qcc_timing){stage->program->host ? "host callback" : "host interpreter", seconds};
    for (int i = 0; i < stage->program->kernels.count; i++)
        *timings++ = context->timings[i];
    return timings;
}

static bool is_on_device(const qcc_program *program, const void *address)
{
    for (int s = 0; address && s < program->stages.count; s++) {
        const rt_device_plan *plan = &program->stages.items[s].program->code.plan.device;
        if (plan->functions)
            return plan->functions->holds(plan->program, address);
    }
    return false;
}

/* Stages meet in the host's memory. */
static qcc_status check_memory(const api_stage_runner *runner, qcc_error *error)
{
    const qcc_program *program = runner->program;
    bool on_device = false;
    for (int i = 0; i < program->inputs.count; i++)
        on_device |= is_on_device(program, runner->whole->inputs[i].data);
    for (int i = 0; i < program->outputs.count; i++)
        on_device |= is_on_device(program, runner->whole->destinations[i]);
    if (!on_device)
        return QCC_OK;
    return rt_fail(
        error, QCC_BAD_USAGE, program->code.plan.place,
        "expected inputs and outputs in the host's memory, since the host runs some nodes");
}

qcc_status api_run_stages(api_stage_runner *runner, qcc_timing *timings, qcc_error *error)
{
    const qcc_program *program = runner->program;
    qcc_array *next = runner->values;
    RT_TRY(check_memory(runner, error));
    for (int i = 0; i < program->inputs.count; i++)
        *next++ = runner->whole->inputs[i];
    for (int s = 0; s < program->stages.count; s++) {
        const api_stage *stage = &program->stages.items[s];
        qcc_context *context = runner->contexts[s];
        for (int i = 0; i < stage->program->inputs.count; i++) {
            runner->args[i] = runner->values[stage->args[i]];
            runner->args[i].name = NULL;
        }
        double start = program->profile ? rt_seconds() : 0;
        RT_TRY(qcc_run(context, runner->args, (size_t)stage->program->inputs.count, error));
        if (program->profile)
            timings = record(stage, context, rt_seconds() - start, timings);
        for (int i = 0; i < stage->program->outputs.count; i++)
            *next++ = context->runtime->outputs[i];
    }
    for (int i = 0; i < program->outputs.count; i++) {
        runner->whole->outputs[i] = runner->values[program->results[i]];
        runner->whole->outputs[i].name = program->outputs.items[i].name;
    }
    return QCC_OK;
}
