#include "tests/support/network.h"

#include "frontend/qir/qir.h"
#include "frontend/qmod.h"

static const char network[] = "module @network {\n"
                              "attr @stem: f32[32, 3, 3, 3]\n"
                              "attr @dense: f32[32, 32, 3, 3]\n"
                              "attr @depthwise: f32[32, 1, 3, 3]\n"
                              "attr @query: f32[32, 32]\n"
                              "attr @head: f32[10, 32]\n"
                              "method @forward(%self, %images: f32[batch, 3, height, 16]) {\n"
                              "  %w1 = get_attr %self, @stem\n"
                              "  %w2 = get_attr %self, @dense\n"
                              "  %w3 = get_attr %self, @depthwise\n"
                              "  %w4 = get_attr %self, @query\n"
                              "  %w5 = get_attr %self, @head\n"
                              "  %c1 = conv2d %images, %w1 {pads = [1, 1, 1, 1]}\n"
                              "  %a1 = relu %c1\n"
                              "  %c2 = conv2d %a1, %w2 {pads = [1, 1, 1, 1]}\n"
                              "  %c3 = conv2d %c2, %w3 {groups = 32, pads = [1, 1, 1, 1]}\n"
                              "  %pooled = max_pool2d %c3 {kernel = [1, 2], stride = [1, 2]}\n"
                              "  %keys = flatten %pooled {first = 2}\n"
                              "  %tokens = transpose %keys\n"
                              "  %queries = linear %tokens, %w4\n"
                              "  %scores = matmul %queries, %keys\n"
                              "  %attention = softmax %scores\n"
                              "  %mixed = matmul %attention, %tokens\n"
                              "  %features = layer_norm %mixed\n"
                              "  %summary = mean %features {axes = [1]}\n"
                              "  %logits = linear %summary, %w5\n"
                              "  %values, %best = topk %logits {k = 3}\n"
                              "  return %logits, %features, %best\n"
                              "}\n"
                              "}";

qcc_array test_images(int64_t batch, int64_t height)
{
    return rt_tensor_array(TEST_FLOATS(batch, 3, height, 16), "images");
}

void test_write_network(void)
{
    ir_module *module = test_parse(network);
    rt_tensor *weights[] = {TEST_FLOATS(32, 3, 3, 3), TEST_FLOATS(32, 32, 3, 3),
                            TEST_FLOATS(32, 1, 3, 3), TEST_FLOATS(32, 32), TEST_FLOATS(10, 32)};
    for (int i = 0; i < RT_COUNT(weights); i++) {
        /* Small enough that the softmax does not saturate. */
        for (int64_t k = 0; k < weights[i]->count; k++)
            ((float *)weights[i]->data)[k] /= 8;
        rt_slot_store(module->attributes.items[i]->slot, weights[i]);
    }
    ASSERT_OK(fe_save_qir(module, "network.qir"));
    ASSERT_OK(fe_save_qmod(module, "network.qmod"));
    ASSERT_OK(qcc_arrays_save("samples.npz", (qcc_array[]){test_images(2, 4)}, 1, &test_error));
}

static void free_options(void *options)
{
    qcc_options_free(options);
}

qcc_options *test_options(const char *const *settings)
{
    qcc_options *options;
    ASSERT_OK(qcc_options_new(&options, &test_error));
    *ir_arena_defer(test_ctx->arena, free_options) = options;
    for (; *settings; settings += 2)
        ASSERT_OK(qcc_options_set(options, settings[0], settings[1], &test_error));
    return options;
}

static void free_program(void *program)
{
    qcc_program_free(program);
}

qcc_program *test_program(const char *path, const qcc_options *options)
{
    qcc_model *model;
    qcc_program *program;
    ASSERT_OK(qcc_model_load(path, options, &model, &test_error));
    ASSERT_OK(qcc_model_quantize(model, options, &test_error));
    ASSERT_OK(qcc_compile(model, options, &program, &test_error));
    qcc_model_free(model);
    return *ir_arena_defer(test_ctx->arena, free_program) = program;
}

static void free_context(void *context)
{
    qcc_context_free(context);
}

qcc_context *test_context(const qcc_program *program)
{
    qcc_context *context;
    ASSERT_OK(qcc_context_new(program, &context, &test_error));
    return *ir_arena_defer(test_ctx->arena, free_context) = context;
}

test_answer test_answer_for(qcc_context *interpreter, int64_t batch, int64_t height)
{
    test_answer answer = {test_images(batch, height)};
    ASSERT_OK(qcc_run(interpreter, &answer.input, 1, &test_error));
    for (size_t i = 0; i < TEST_NETWORK_OUTPUTS; i++) {
        const qcc_array *output = qcc_context_output(interpreter, i);
        answer.outputs[i] =
            ir_tensor_new(test_ctx->arena, output->dtype, output->rank, output->shape);
        memcpy(answer.outputs[i]->data, output->data, rt_array_bytes(output));
    }
    return answer;
}

bool test_gave(const qcc_context *context, const test_answer *answer)
{
    for (size_t i = 0; i < TEST_NETWORK_OUTPUTS; i++) {
        const qcc_array *found = qcc_context_output(context, i);
        size_t size = rt_tensor_bytes(answer->outputs[i]);
        if (!found || rt_array_bytes(found) != size ||
            memcmp(found->data, answer->outputs[i]->data, size) != 0)
            return false;
    }
    return true;
}
