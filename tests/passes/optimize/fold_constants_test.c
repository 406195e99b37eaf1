/* What fold-constants.qir cannot hold: a weight that is larger than the spare room for folding. */
#include "passes/pass.h"
#include "tests/support/scratch.h"

static const char model[] = "module @m {\n"
                            "  attr @large: i64[2, 2200000]\n"
                            "  attr @matrix: f32[16, 16]\n"
                            "  method @forward(%self, %x: f32[n, 16]) {\n"
                            "    %large = get_attr %self, @large\n"
                            "    %flat = reshape %large {shape = [4400000]}\n"
                            "    %matrix = get_attr %self, @matrix\n"
                            "    %y = matmul %x, %matrix\n"
                            "    return %y, %flat\n"
                            "  }\n"
                            "}\n";

static void store_zeros(ir_module *module, const char *name, qcc_dtype dtype, const int64_t dims[2])
{
    rt_tensor *tensor = ir_tensor_new(test_ctx->arena, dtype, 2, dims);
    memset(tensor->data, 0, rt_tensor_bytes(tensor));
    rt_slot_store(ir_find_attribute(module, name)->slot, tensor);
}

START_TEST(replacing_a_shared_weight_leaves_room_for_later_passes)
{
    ir_module *module = test_parse(model);
    store_zeros(module, "large", QCC_I64, (int64_t[]){2, 2200000});
    store_zeros(module, "matrix", QCC_F32, (int64_t[]){16, 16});
    ir_method *method = ir_find_method(module, "forward");
    const pass *passes[] = {&pass_freeze, &pass_fold_constants, &pass_simplify, NULL};
    ASSERT_OK(pass_run(passes, method, &(pass_options){0}));

    const ir_node *last = method->graph->last, *layer = ir_arg(last, 0)->node;
    ck_assert_ptr_nonnull(ir_constant_of(ir_arg(last, 1)));
    ck_assert_ptr_eq(layer->op, &ir_op_linear);
    ck_assert_ptr_nonnull(ir_constant_of(ir_arg(layer, 1)));
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("passes/optimize/fold_constants");
    tcase_add_test(test_scratch_case(suite, "room"),
                   replacing_a_shared_weight_leaves_room_for_later_passes);
    return suite;
}
