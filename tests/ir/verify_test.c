/* Each test breaks valid IR as a faulty pass might. */
#include "ir/verify.h"

#include "ir/builder.h"
#include "tests/support/scratch.h"

static ir_module *module;

/* The first node of @f, in a fresh module. */
static ir_node *first_node(void)
{
    module = test_parse("module @m { module @inner {\n"
                        "  method @f(%self, %x: f32[n, 2], %other: f32[3]) {\n"
                        "    %a = relu %x\n"
                        "    %b = neg %a\n"
                        "    %c = fused %b do {\n"
                        "      %d = abs %b\n"
                        "      return %d\n"
                        "    }\n"
                        "    return %c\n"
                        "  }\n"
                        "}}");
    return ir_find_method(ir_find_module(module, "inner"), "f")->graph->first;
}

#define ASSERT_BROKEN(text) ASSERT_FAILS(ir_verify_module(module), QCC_BAD_MODEL, text)

START_TEST(use_before_definition)
{
    ir_node *relu = first_node();
    ir_set_arg(relu, 0, ir_result(relu->next, 0));
    ASSERT_BROKEN("test.qir:3:10: error: relu: operand 1 is not defined before it is used");
}

START_TEST(value_from_outside_a_fused_group)
{
    ir_node *relu = first_node();
    ir_set_arg(relu->next->next->body->first, 0, ir_result(relu, 0));
    ASSERT_BROKEN("abs: operand 1 is not defined");
}

START_TEST(use_missing_from_its_list)
{
    ir_result(first_node(), 0)->uses = NULL;
    ASSERT_BROKEN("neg: operand 1 is missing from its value's uses");
}

START_TEST(stale_type)
{
    ir_node *relu = first_node();
    ir_set_arg(relu, 0, relu->graph->params.items[2]);
    ASSERT_BROKEN("relu: expected a result of type f32[3], found f32[n, 2]");
}

START_TEST(missing_return)
{
    ir_remove_node(first_node()->graph->last);
    ASSERT_BROKEN("expected the body to end with 'return'");
}

START_TEST(early_return)
{
    ir_builder b = ir_builder_before(first_node());
    ir_return(&b, IR_NO_ARGS);
    ASSERT_BROKEN("return: expected it only at the end of the body");
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("ir/verify");
    TCase *tests = test_scratch_case(suite, "verify");
    tcase_add_test(tests, use_before_definition);
    tcase_add_test(tests, value_from_outside_a_fused_group);
    tcase_add_test(tests, use_missing_from_its_list);
    tcase_add_test(tests, stale_type);
    tcase_add_test(tests, missing_return);
    tcase_add_test(tests, early_return);
    return suite;
}
