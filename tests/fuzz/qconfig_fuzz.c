/* A .qconfig file. */
#include "passes/quantize/qconfig_file.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

static bool are_equal(const pass_qconfig_choice *a, const pass_qconfig_choice *b)
{
    if (!a->pattern || !b->pattern)
        return a->qconfig == b->qconfig && a->pattern == b->pattern;
    return a->qconfig == b->qconfig && strcmp(a->pattern, b->pattern) == 0;
}

static void check_round_trip(ir_context *ctx, const pass_qconfigs *choices)
{
    ir_text text = {ctx->arena};
    pass_put_qconfigs(&text, choices);
    pass_qconfigs again = {0};
    bool same = pass_read_qconfigs(ctx->arena, &again, "saved", text.data, text.size, ctx->error) ==
                    QCC_OK &&
                again.count == choices->count;
    for (int i = 0; same && i < again.count; i++)
        same = are_equal(&choices->items[i], &again.items[i]);
    if (!same)
        fuzz_abort(ctx, "The saved choices do not load as the same.");
}

static qcc_status read_qconfig(ir_context *ctx, fe_chunk input)
{
    pass_qconfigs choices = {0};
    RT_TRY(pass_read_qconfigs(ctx->arena, &choices, "input", input.data, input.size, ctx->error));
    check_round_trip(ctx, &choices);
    for (int i = 0; i < choices.count; i++) {
        const char *pattern = choices.items[i].pattern;
        if (!pattern)
            continue;
        pass_covers_name(pattern, "/layer4/layer4.0/conv1/Conv");
        if (!pass_covers_name(pattern, pattern))
            fuzz_abort(ctx, "A name does not cover itself.");
    }
    return QCC_OK;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return fuzz_run(read_qconfig, data, size);
}
