/* Branches, loops and sizes from values. The interpreter gives results that were worked out by
 * hand, and machine code gives the interpreter's. */
#include "ir/interpreter/interpret.h"
#include "tests/support/trial.h"

static test_trial *trial_of(const char *members)
{
    test_build *optimized;
    return test_trial_at_both_levels(members, &optimized);
}

static rt_tensor *vector_of(const float *numbers, int64_t count)
{
    rt_tensor *tensor = TEST_FLOATS(count);
    for (int64_t i = 0; i < count; i++)
        rt_set_real(tensor, i, numbers[i]);
    return tensor;
}

#define VECTOR(...) \
    vector_of((const float[]){__VA_ARGS__}, RT_COUNT(((const float[]){__VA_ARGS__})))

/* Such as "[2, 2] 1 2 3 4; [] 7". */
static const char *interpreted(const test_trial *trial, rt_tensor *input)
{
    const ir_method *method = ir_find_method(test_parse(trial->text), "forward");
    rt_tensor *results[8];
    ir_text text = {test_ctx->arena};
    ASSERT_OK(ir_interpret(method, &input, test_ctx->arena, results));
    for (int i = 0; i < method->graph->last->arg_count; i++) {
        ir_printf(&text, "%s[%s]", i ? "; " : "", test_dims_text(results[i]));
        for (int64_t at = 0; at < results[i]->count; at++)
            ir_printf(&text, " %g", rt_get_real(results[i], at));
    }
    return ir_string(&text);
}

#define SUM_IS_POSITIVE "%s = sum %x {axes = [0]}\n %c = gt %s, 0\n"
#define COUNT "%m = gt %x, 0\n %i = cast %m {dtype = i64}\n %count = sum %i {axes = [0]}\n"

/* Each is run on (1, -2, 3), and then on (-1, -2). */
static const struct example {
    const char *body, *first, *second;
} examples[] = {
    {SUM_IS_POSITIVE
     "%y = if %c do {\n %a = add %x, %s\n return %a\n} else {\n return %x\n}\n return %y",
     "[3] 3 0 5", "[2] -1 -2"},
    {SUM_IS_POSITIVE
     "%y = if %c {binds = [k]} : f32[k] do {\n %a = cat %x, %x {axis = 0}\n return %a\n"
     "} else {\n %b = constant [7.0]\n return %b\n}\n %z = cat %x, %y {axis = 0}\n return %z",
     "[9] 1 -2 3 1 -2 3 1 -2 3", "[3] -1 -2 7"},
    /* Running sums, by an index and a stack. */
    {"%zero = constant 0.0\n %total, %sums = loop %zero {turns = n} do (%t, %so_far) {\n"
     "%e = index_select %x, %t {axis = 0}\n %next = add %so_far, %e\n return %next, %next\n}\n"
     "return %total, %sums",
     "[] 2; [3] 1 -1 2", "[] -3; [2] -1 -3"},
    /* Carried values that trade places, and one that stays. */
    {"%d = add %x, %x\n %a, %b, %c, %old = loop %x, %d, %x {turns = n} do (%t, %p, %q, %r) {\n"
     "return %q, %p, %r, %p\n}\n %first = slice %old {axis = 1, start = 0, end = 1}\n"
     "return %a, %b, %c, %first",
     "[3] 2 -4 6; [3] 1 -2 3; [3] 1 -2 3; [3, 1] 1 2 1",
     "[2] -1 -2; [2] -2 -4; [2] -1 -2; [2, 1] -1 -2"},
    /* Doubling until a limit, which makes no turn if the sum is negative. */
    {SUM_IS_POSITIVE
     "%on, %last, %all = loop %c, %s {while = true, binds = [made]} do (%t, %go, %v) {\n"
     "%w = add %v, %v\n %more = lt %w, 40\n return %more, %w, %w\n}\n return %last, %all",
     "[] 64; [5] 4 8 16 32 64", "[] -3; [0]"},
    /* A carried value that grows, and sizes that trade places. */
    {"%one = constant [9.0]\n %a, %b = loop %x, %one {turns = 3, binds = [j, k]} "
     "do (%t, %p: f32[j], %q: f32[k]) {\n %longer = cat %q, %one {axis = 0}\n return %longer, "
     "%p\n}\n"
     "return %a, %b",
     "[3] 9 9 9; [4] 1 -2 3 9", "[3] 9 9 9; [3] -1 -2 9"},
    /* An inner loop whose length is the outer one's turn. */
    {"%y = loop %x {turns = n} do (%t, %v) {\n bind_size %t {binds = [k]}\n"
     "%w = loop %v {turns = k} do (%u, %inner) {\n %z = add %inner, %x\n return %z\n}\n return "
     "%w\n}\n return %y",
     "[3] 4 -8 12", "[2] -2 -4"},
    {COUNT "bind_size %count {binds = [k]}\n %y, %at = topk %x {k = k}\n %e = exp %x\n"
           "%z = relu %x\n %both = cat %z, %y {axis = 0}\n return %both, %at",
     "[5] 1 0 3 3 1; [2] 2 0", "[2] 0 0; [0]"},
    {"%m = lt %x, 2\n %at = nonzero %m {binds = [k]}\n %y = gather_nd %x, %at\n return %y, %at",
     "[2] 1 -2; [2, 1] 0 1", "[2] -1 -2; [2, 1] 0 1"},
    {"%s = sign %x\n %first, %which, %counts = unique %s {binds = [k]}\n return %first, %which, "
     "%counts",
     "[2] 1 0; [3] 1 0 1; [2] 1 2", "[1] 0; [2] 0 0; [1] 2"},
    {"%row = reshape %x {shape = [1, n, 1]}\n return %row {hidden = [5 * (n % 2)]}", "[3] 1 -2 3",
     "[1, 2, 1] -1 -2"},
    {COUNT "bind_size %count {binds = [k]}\n %row = reshape %x {shape = [1, n]}\n"
           "return %row {hidden = [min(k, 1)]}",
     "[3] 1 -2 3", "[1, 2] -1 -2"},
};

START_TEST(gives_the_right_results)
{
    const struct example *e = &examples[_i];
    test_trial *trial = trial_of(TEST_TEXT("method @forward(%self, %x: f32[n]) {\n$0\n}", e->body));
    ck_assert_str_eq(interpreted(trial, VECTOR(1, -2, 3)), e->first);
    ck_assert_str_eq(interpreted(trial, VECTOR(-1, -2)), e->second);
    ASSERT_AGREES(trial, VECTOR(1, -2, 3));
    ASSERT_AGREES(trial, VECTOR(-1, -2));
    ASSERT_AGREES(trial, TEST_FLOATS(37));
    const char *printed = test_print(trial->reference);
    ck_assert_str_eq(test_print(test_parse(printed)), printed);
}
END_TEST

START_TEST(a_guard_holds_only_where_its_branch_runs)
{
    test_trial *trial = trial_of("method @forward(%self, %x: f32[n]) {\n" SUM_IS_POSITIVE
                                 "%y = if %c do {\n %a = reshape %x {shape = [3]}\n"
                                 "%b = sum %a {axes = [0]}\n return %b\n"
                                 "} else {\n return %s\n}\n return %y\n}");
    ASSERT_AGREES(trial, VECTOR(1, 2, 3));
    ASSERT_AGREES(trial, VECTOR(-1, -2));
    ck_assert_int_eq(TEST_COMPARE(trial, VECTOR(1, 2)), QCC_BAD_DATA);
}
END_TEST

START_TEST(an_error_in_constants_waits_for_its_branch)
{
    test_trial *trial = trial_of("method @forward(%self, %x: f32[n]) {\n" SUM_IS_POSITIVE
                                 "%y = if %c do {\n %a = constant [1.0]\n %i = constant 1\n"
                                 "%b = index_select %a, %i {axis = 0}\n return %b\n"
                                 "} else {\n return %s\n}\n return %y\n}");
    ASSERT_AGREES(trial, VECTOR(-1, -2));
    ck_assert_int_eq(TEST_COMPARE(trial, VECTOR(1, 2)), QCC_BAD_DATA);
}
END_TEST

static const struct failure {
    const char *body, *message;
} failures[] = {
    {"%s = sum %x {axes = [0]}\n %i = cast %s {dtype = i64}\n bind_size %i {binds = [k]}\n"
     "%y = loop %x {turns = k} do (%t, %v) {\n return %v\n}\n return %y",
     "bind_size: expected a size or a count from 0 to 1099511627776, found -3"},
    {"%y = loop %x {turns = n - 3} do (%t, %v) {\n return %v\n}\n return %y",
     "loop: expected the number of turns to be at least 0, found -1"},
    {"%i = sizes {values = [n + 1]}\n bind_size %i {binds = [k], most = n}\n return %x",
     "from 0 to 2, found 3"},
    {"%y = loop %x {turns = 2} do (%t, %v) {\n %w = cat %v, %v {axis = 0}\n return %w\n}\n return "
     "%y",
     "to equal 2, found 4"},
    {SUM_IS_POSITIVE "%y = if %c do {\n return %x\n} else {\n fail {message = \"no {} way\"}\n"
                     "return %x\n}\n return %y",
     "fail: no {} way"},
};

START_TEST(says_why_a_run_fails)
{
    test_trial *trial =
        trial_of(TEST_TEXT("method @forward(%self, %x: f32[n]) {\n$0\n}", failures[_i].body));
    ck_assert_int_eq(TEST_COMPARE(trial, VECTOR(-1, -2)), QCC_BAD_DATA);
    ck_assert_msg(strstr(test_error.message, failures[_i].message), "%s", test_error.message);
}
END_TEST

START_TEST(regions_read_and_write_attributes)
{
    test_trial *trial =
        trial_of("module @counter {\n attr @count: f32[] = 0.0\n"
                 "method @step(%self, %by: f32[]) {\n %positive = gt %by, 0\n"
                 "if %positive do {\n %old = get_attr %self, @count\n %new = add %old, %by\n"
                 "set_attr %self, @count, %new\n return\n} else {\n return\n}\n"
                 "%now = get_attr %self, @count\n return %now\n}\n}\n"
                 "method @forward(%self, %x: f32[n]) {\n %counter = get_attr %self, @counter\n"
                 "%seen = loop {turns = n} do (%t) {\n %e = index_select %x, %t {axis = 0}\n"
                 "%now = call_method %counter, @step(%e)\n return %now\n}\n return %seen\n}");
    ck_assert_str_eq(interpreted(trial, VECTOR(1, -2, 3)), "[3] 1 1 4");
    for (int run = 0; run < 3; run++)
        ASSERT_AGREES(trial, TEST_FLOATS(5 - 2 * run));
}
END_TEST

START_TEST(a_name_outlives_its_region)
{
    const ir_module *module =
        test_parse("module @m {\n method @forward(%self, %x: f32[]) {\n %0 = neg %x\n"
                   "loop {turns = 2} do (%t) {\n %inner = abs %0\n return\n}\n"
                   "return %0\n}\n}");
    const ir_graph *graph = ir_find_method(module, "forward")->graph;
    ir_value *outer = ir_result(graph->first, 0),
             *inner = ir_result(graph->last->previous->regions[0]->first, 0);
    outer->name = NULL;
    ir_replace_uses(inner, outer);
    ck_assert_str_eq(outer->name, "inner");
    ck_assert_ptr_ne(outer->name, inner->name);
}
END_TEST

START_TEST(each_call_binds_its_own_sizes)
{
    test_trial *trial = trial_of(
        "method @positive_sum(%self, %x: f32[k]) {\n %m = gt %x, 0\n"
        "%at = nonzero %m {binds = [n]}\n %y = gather_nd %x, %at\n %s = sum %y {axes = [0]}\n "
        "return %s\n}\n"
        "method @forward(%self, %x: f32[n]) {\n %a = call_method %self, @positive_sum(%x)\n"
        "%minus = neg %x\n %b = call_method %self, @positive_sum(%minus)\n return %a, %b\n}");
    ck_assert_str_eq(interpreted(trial, VECTOR(1, -2, 3)), "[] 4; [] 2");
    ASSERT_AGREES(trial, TEST_FLOATS(40));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("control");
    TCase *tests = test_scratch_case(suite, "control");
    tcase_add_loop_test(tests, gives_the_right_results, 0, RT_COUNT(examples));
    tcase_add_test(tests, a_guard_holds_only_where_its_branch_runs);
    tcase_add_test(tests, an_error_in_constants_waits_for_its_branch);
    tcase_add_loop_test(tests, says_why_a_run_fails, 0, RT_COUNT(failures));
    tcase_add_test(tests, regions_read_and_write_attributes);
    tcase_add_test(tests, a_name_outlives_its_region);
    tcase_add_test(tests, each_call_binds_its_own_sizes);
    return suite;
}
