/* Compiling a method that has host nodes. */
#include "tools/libqcc/partition.h"

#include "ir/clone.h"
#include "ir/infer.h"
#include "ir/ops/custom.h"
#include "passes/partition/stages.h"

static qcc_status build_for_interpreter(qcc_program *program, const ir_method *method)
{
    ir_method *kept = ir_copy(program->arena, method, 1, sizeof *method);
    RT_TRY(ir_clone_graph(method->graph, program->arena, NULL, &kept->graph));
    return api_prepare_to_interpret(program, kept);
}

static qcc_status build_for_host(qcc_program *program, const ir_method *method, const ir_node *n,
                                 const qcc_options *options)
{
    const api_host_op *op = ir_name_find(&options->host_ops, ir_host_op_name(n));
    if (op)
        return api_prepare_host_call(program, method, op);
    if (n->body)
        return build_for_interpreter(program, method);
    ir_node_report(n, "expected the host to have a callback for '%s'", ir_host_op_name(n));
    return QCC_UNSUPPORTED;
}

static qcc_status build_stage(qcc_program *whole, const ir_method *entry, const pass_stage *stage,
                              const qcc_options *options, qcc_program **out)
{
    ir_arena *arena = whole->arena;
    qcc_program *program = *out = IR_NEW(arena, qcc_program);
    *program = (qcc_program){arena, .threads = whole->threads, .profile = whole->profile};
    ir_method method = {entry->name, entry->owner, stage->graph, .loc = entry->loc};
    if (stage->host) {
        qcc_kernel kernel = {ir_strdup(arena, ir_node_label(stage->host)), "host",
                             ir_strdup(arena, ir_host_op_name(stage->host)),
                             api_node_names(arena, stage->host)};
        IR_PUSH(arena, whole->kernels, kernel);
        return build_for_host(program, &method, stage->host, options);
    }
    RT_TRY(options->interpret ? build_for_interpreter(program, &method)
                              : api_generate_code(program, &method, options));
    for (int i = 0; i < program->kernels.count; i++)
        IR_PUSH(arena, whole->kernels, program->kernels.items[i]);
    whole->code.cpu = program->code.cpu;
    return QCC_OK;
}

static const int *numbers_of(ir_arena *arena, const int *by_id, ir_values values)
{
    int *numbers = IR_ARRAY(arena, int, values.count);
    for (int i = 0; i < values.count; i++)
        numbers[i] = by_id[values.items[i]->id];
    return numbers;
}

qcc_status api_compile_stages(qcc_program *program, ir_method *method, const qcc_options *options,
                              ir_arena *scratch)
{
    pass_context pc = {method->graph->ctx, method, scratch, &options->passes};
    pass_stages stages;
    RT_TRY(pass_freeze.run(&pc));
    RT_TRY(pass_find_stages(&pc, scratch, &stages));
    const ir_graph *graph = method->graph;
    RT_TRY(cg_plan_signature(method, program->arena, &program->code.plan));
    api_describe_plan(program, graph);
    program->code.cpu = options->interpret ? "interpreter" : "host";

    int *by_id = IR_ARRAY(scratch, int, graph->value_count), count = 0;
    for (int i = 1; i < graph->params.count; i++)
        by_id[graph->params.items[i]->id] = count++;
    for (const pass_stage *s = stages.items; s < stages.items + stages.count; s++) {
        api_stage stage = {NULL, numbers_of(program->arena, by_id, IR_VALUES(s->args)),
                           s->host != NULL};
        RT_TRY(build_stage(program, method, s, options, &stage.program));
        IR_PUSH(program->arena, program->stages, stage);
        for (int i = 0; i < s->results.count; i++)
            by_id[s->results.items[i]->id] = count++;
    }
    program->results = numbers_of(program->arena, by_id, ir_args(scratch, graph->last));
    return QCC_OK;
}
