/* ONNX models, for a host that has the operators of the domain "host". It blocks every node of a
 * file whose size is a multiple of 8. */
#include "frontend/onnx/onnx.h"
#include "frontend/onnx/regions/regions.h"
#include "ir/ops/custom.h"
#include "tests/fuzz/exercise.h"
#include "tests/fuzz/mutate.h"

#include <string.h>

#define PATH "/dev/null/model.onnx"

static bool provides(ir_host *host, const char *op)
{
    return strncmp(op, "host.", strlen("host.")) == 0;
}

static bool blocks_all(ir_host *host, int position, const char *op, const char *node)
{
    return true;
}

static bool blocks_none(ir_host *host, int position, const char *op, const char *node)
{
    return false;
}

static void ignore_fact(void *user, const char *kind, const char *name, const char *value)
{
}

/* Any of these may fail, but none may crash. */
static void describe_and_divide(ir_context *ctx, fe_chunk input)
{
    fe_regions regions = {ctx->arena, PATH, input};
    ir_module *module;
    fe_describe_onnx(ctx, PATH, &input, (fe_listener){ignore_fact});
    if (fe_find_regions(ctx, &regions, &module) == QCC_OK)
        for (int i = 0; i < regions.division.regions.count; i++)
            fe_import_region(ctx, &regions, i, &module);
}

static qcc_status read_onnx(ir_context *ctx, fe_chunk input)
{
    describe_and_divide(ctx, input);
    ir_host host = {provides, input.size % 8 ? blocks_none : blocks_all, &(ir_table){0}};
    ir_module *module;
    ctx->host = &host;
    qcc_status status = fe_read_onnx(ctx, PATH, input, &module);
    ctx->host = NULL;
    return status == QCC_OK ? fuzz_exercise(module, input) : status;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return fuzz_run(read_onnx, data, size);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
    return fuzz_mutate_protobuf(data, size, capacity, seed);
}
