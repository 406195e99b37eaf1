#include "tests/fuzz/exercise.h"

#include "codegen/codegen.h"
#include "frontend/onnx/onnx.h"
#include "frontend/qir/qir.h"
#include "ir/ops/custom.h"
#include "ir/verify.h"
#include "passes/pipelines.h"

#include <stdio.h>
#include <string.h>

/* LLVM takes a hundred times as long as all else. */
enum { COMPILE_ONE_IN = 32 };
enum { MOST_NODES = 200, MOST_ELEMENTS = 1 << 12 };

/* ---- Printing and parsing ---- */

static qcc_status check_round_trip(const ir_module *module)
{
    static const char weights[] = "printed.safetensors";
    ir_context *ctx = module->ctx;
    fe_tensor_store store = fe_tensor_store_new(ctx->arena);
    fe_chunk text = fe_print_qir(module, &store, weights);
    fuzz_provide(weights, fuzz_join(ctx->arena, fe_safetensors_file(&store, weights)));

    ir_module *parsed;
    qcc_status status = fe_parse_qir(ctx, "printed.qir", text.data, text.size, &parsed);
    if (status == QCC_NO_MEMORY)
        return status;
    store = fe_tensor_store_new(ctx->arena);
    fe_chunk again = parsed ? fe_print_qir(parsed, &store, weights) : (fe_chunk){""};
    if (again.size == text.size && memcmp(again.data, text.data, text.size) == 0)
        return QCC_OK;
    fprintf(stderr, "%.*s\n%.*s\n", (int)text.size, (const char *)text.data, (int)again.size,
            (const char *)again.data);
    fuzz_abort(ctx, "The printed module does not parse to the same.");
}

/* ---- Compiling ---- */

static bool is_large(ir_context *ctx, const ir_value *value)
{
    ir_dim count = ir_shape_count(ctx, ir_shape_of(value));
    return ir_dim_is_const(count) && count->constant > MOST_ELEMENTS;
}

/* The interpreter takes its time over large constants. What depends on an input may be any size. */
static bool folds_quickly(const ir_graph *graph)
{
    bool *is_fixed = IR_ARRAY(graph->ctx->arena, bool, graph->node_count);
    IR_EACH_NODE (n, graph) {
        is_fixed[n->id] = true;
        for (int i = 0; i < n->arg_count; i++) {
            const ir_value *arg = ir_arg(n, i);
            is_fixed[n->id] &= arg->node ? is_fixed[arg->node->id] : arg->type->kind == IR_MODULE;
        }
        for (int i = 0; is_fixed[n->id] && i < n->results.count; i++)
            if (is_large(graph->ctx, ir_result(n, i)))
                return false;
    }
    return true;
}

static bool is_small(const ir_module *module)
{
    ir_method_list methods = ir_all_methods(module->ctx->arena, module);
    int nodes = 0;
    for (int i = 0; i < methods.count; i++) {
        nodes += methods.items[i]->graph->node_count;
        if (!folds_quickly(methods.items[i]->graph))
            return false;
    }
    return nodes <= MOST_NODES;
}

static qcc_status quantize(ir_method *method, const pass_options *options, uint64_t *hash)
{
    RT_TRY(pass_run(pass_prepare, method, options));
    bool is_quantized = false;
    IR_EACH_NODE (n, method->graph)
        is_quantized |= ir_has(n, IR_QUANTIZED);
    if (is_quantized || fuzz_choose(hash, 2))
        return pass_run(pass_adopt_trained, method, options);
    RT_TRY(pass_run(pass_observe, method, options));
    return pass_run(pass_convert, method, options);
}

static qcc_status export(ir_method *method, const pass_options *options)
{
    RT_TRY(pass_run(pass_export, method, options));
    return fe_export_onnx(method, "/dev/null", SIZE_MAX);
}

/* For this machine, or as assembly for another. */
static qcc_status generate_code(const ir_method *method, int optimize, uint64_t *hash)
{
    static const cg_options others[] = {{"x86-64", "x86_64-linux-gnu"},
                                        {"znver4", "x86_64-linux-gnu"},
                                        {"cortex-a72", "aarch64-linux-gnu"},
                                        {"apple-m2", "aarch64-linux-gnu"}};
    ir_arena *arena = method->graph->ctx->arena;
    if (fuzz_choose(hash, 2))
        return cg_compile(method, &(cg_options){.optimize = optimize}, arena, &(cg_program){0});
    cg_options options = others[fuzz_choose(hash, RT_COUNT(others))];
    options.optimize = optimize;
    return cg_list(method, &options, CG_ASSEMBLY, &(ir_text){arena});
}

static qcc_status compile(ir_module *module, uint64_t hash)
{
    ir_method *method;
    pass_options options = {.optimize = 2 * fuzz_choose(&hash, 2)};
    RT_TRY(pass_find_entry(module, NULL, &method));
    RT_TRY(quantize(method, &options, &hash));
    if (!fuzz_choose(&hash, 8))
        return export(method, &options);
    RT_TRY(pass_run(pass_lowering(options.optimize, false), method, &options));
    return fuzz_choose(&hash, COMPILE_ONE_IN) ? QCC_OK
                                              : generate_code(method, options.optimize, &hash);
}

qcc_status fuzz_exercise(ir_module *module, fe_chunk input)
{
    if (ir_verify_module(module) != QCC_OK)
        fuzz_abort(module->ctx, "The reader gave a module that is not well formed.");
    RT_TRY(check_round_trip(module));
    return is_small(module) ? compile(module, fuzz_choices(input)) : QCC_OK;
}
