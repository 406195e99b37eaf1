/* Contexts, where a run's course depends on values or its state is its own. */
#include "tests/support/network.h"

#include <pthread.h>
#include <unistd.h>

static const char *const engines[][2] = {{"device", "cpu"}, {"device", "cuda"}, {"interpret", "1"}};
enum { COMPILED_ENGINES = 2 };

static qcc_program *program_of(const char *members, int engine, const char *private_state)
{
    const char *text = ir_format(test_ctx->arena, "module @m {\n%s\n}", members);
    test_write("m.qir", text, strlen(text));
    return test_program("m.qir", TEST_OPTIONS(engines[engine][0], engines[engine][1],
                                              "private-state", private_state));
}

static const char total[] = "attr @sum: f32[] = 100.0\n"
                            "method @forward(%self, %x: f32[]) {\n"
                            "loop {turns = 2} do (%t) {\n %old = get_attr %self, @sum\n"
                            "%new = add %old, %x\n set_attr %self, @sum, %new\n return\n}\n"
                            "%y = get_attr %self, @sum\n return %y\n}";

static float add_twice(qcc_context *context, float x)
{
    ASSERT_OK(qcc_run(context, &(qcc_array){.dtype = QCC_F32, .data = &x}, 1, &test_error));
    return *(const float *)qcc_context_output(context, 0)->data;
}

START_TEST(private_state_advances_in_each_context_alone)
{
    const qcc_program *program = program_of(total, _i, "1");
    qcc_context *first = test_context(program), *second = test_context(program);
    ck_assert(!qcc_program_is_exclusive(program));
    for (int turn = 1; turn <= 3; turn++) {
        ck_assert_float_eq(add_twice(first, 1), 100 + 2 * turn);
        ck_assert_float_eq(add_twice(second, 10), 100 + 20 * turn);
    }
    ck_assert_float_eq(add_twice(test_context(program), 0), 100);
}
END_TEST

START_TEST(other_state_is_shared)
{
    const qcc_program *program = program_of(total, _i, "0");
    ck_assert_float_eq(add_twice(test_context(program), 1), 102);
    ck_assert_float_eq(add_twice(test_context(program), 10), 122);
}
END_TEST

static void *cancel_soon(void *context)
{
    usleep(50000);
    qcc_context_cancel(context);
    return NULL;
}

/* The body has no kernel, before which a run would look up anyway. */
START_TEST(cancelling_stops_an_endless_loop)
{
    const qcc_program *program =
        program_of("method @forward(%self, %x: bool[]) {\n"
                   "%y = loop %x {while = true} do (%t, %go) {\n return %go\n}\n return %y\n}",
                   _i, "0");
    ck_assert(qcc_program_is_data_dependent(program));
    qcc_context *context = test_context(program);
    bool goes_on = true;
    qcc_array input = {.dtype = QCC_BOOL, .data = &goes_on};
    pthread_t canceller;
    ck_assert_int_eq(pthread_create(&canceller, NULL, cancel_soon, context), 0);
    ck_assert_int_eq(qcc_run(context, &input, 1, &test_error), QCC_CANCELLED);
    pthread_join(canceller, NULL);
    qcc_context_resume(context);
    goes_on = false;
    ASSERT_OK(qcc_run(context, &input, 1, &test_error));
}
END_TEST

START_TEST(a_late_output_needs_room_only_for_what_it_holds)
{
    qcc_context *context = test_context(
        program_of("method @forward(%self, %x: f32[n]) {\n %m = gt %x, 0\n"
                   "%at = nonzero %m {binds = [k]}\n %y = gather_nd %x, %at\n return %y\n}",
                   _i, "0"));
    qcc_array input = {NULL, QCC_F32, 1, {4}, (const float[]){1, -2, 3, -4}};
    ASSERT_OK(qcc_infer_shapes(context, &input, 1, &test_error));
    ck_assert_int_eq(qcc_context_output(context, 0)->shape[0], -1);

    float room[] = {7, 7, 7};
    qcc_buffer buffer = {NULL, room, sizeof(float)};
    ck_assert_int_ne(qcc_run_into(context, &input, 1, &buffer, 1, &test_error), QCC_OK);
    ck_assert_msg(strstr(test_error.message, "8 bytes"), "%s", test_error.message);
    ck_assert_float_eq(room[1], 7);
    buffer.size = 2 * sizeof(float);
    ASSERT_OK(qcc_run_into(context, &input, 1, &buffer, 1, &test_error));
    ck_assert_int_eq(qcc_context_output(context, 0)->shape[0], 2);
    ck_assert(room[0] == 1 && room[1] == 3 && room[2] == 7);
}
END_TEST

START_TEST(a_straight_program_is_not_data_dependent)
{
    const char *negate = "method @forward(%self, %x: f32[n]) {\n %y = neg %x\n return %y\n}";
    ck_assert(!qcc_program_is_data_dependent(program_of(negate, 0, "0")));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("contexts");
    TCase *tests = test_scratch_case(suite, "contexts");
    tcase_add_loop_test(tests, private_state_advances_in_each_context_alone, 0, COMPILED_ENGINES);
    tcase_add_loop_test(tests, other_state_is_shared, 0, RT_COUNT(engines));
    tcase_add_loop_test(tests, cancelling_stops_an_endless_loop, 0, RT_COUNT(engines));
    tcase_add_loop_test(tests, a_late_output_needs_room_only_for_what_it_holds, 0,
                        RT_COUNT(engines));
    tcase_add_test(tests, a_straight_program_is_not_data_dependent);
    return suite;
}
