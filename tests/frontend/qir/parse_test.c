/* Inputs that are easier to generate than to write: large, deep, damaged or oddly encoded. */
#include "frontend/qir/qir.h"

#include "tests/support/scratch.h"

#include <math.h>
#include <stdlib.h>

static const char *sample(void)
{
    return test_read(QCC_SOURCE_DIR "/tests/frontend/qir/Inputs/every-construct.qir");
}

/* In a context of its own, so that a loop of these takes little memory. */
static qcc_status try_parse(const char *text, size_t size)
{
    ir_context *ctx = ir_context_new(ir_arena_new(test_ctx->arena), &test_error);
    ir_module *module;
    qcc_status status = fe_parse_qir(ctx, "test.qir", text, size, &module);
    ir_arena_free(ctx->arena);
    return status;
}

static const char *repeat(const char *piece, int count)
{
    ir_text text = {test_ctx->arena};
    for (int i = 0; i < count; i++)
        ir_puts(&text, piece);
    return ir_string(&text);
}

/* ---- Encodings ---- */

static const char *as_another_editor_saves(const char *text, const char *newline)
{
    ir_text saved = {test_ctx->arena};
    ir_puts(&saved, "\xEF\xBB\xBF");
    for (; text[1]; text++) {
        if (*text == '\n')
            ir_printf(&saved, "%s\t", newline);
        else
            ir_write(&saved, text, 1);
    }
    return ir_string(&saved);
}

START_TEST(accepts_any_line_ending)
{
    const char *newline = (const char *[]){"\n", "\r\n", "\r"}[_i];
    ck_assert_str_eq(test_print(test_parse(as_another_editor_saves(sample(), newline))),
                     test_print(test_parse(sample())));
    const char *wrong = as_another_editor_saves("module @m {\n\nattr @é: ?\n}\n", newline);
    ASSERT_FAILS(try_parse(wrong, strlen(wrong)), QCC_BAD_MODEL, "test.qir:3:12: error: ");
    ck_assert_ptr_nonnull(strstr(test_error.message, "\n\tattr @é: ?\n\t         ^"));
}

START_TEST(names_what_is_not_text)
{
    static const char binary[] = "qir 1\n\x89PNG\x1A", wide[] = "\xFF\xFEq\0i\0r\0";
    static const char pointer[] = "version https://git-lfs.github.com/spec/v1\n";
    ASSERT_FAILS(try_parse(binary, sizeof binary), QCC_BAD_MODEL,
                 ":2:5: error: expected QIR text, found binary data (the byte 0x1A)\n?PNG\n    ^");
    ASSERT_FAILS(try_parse(wide, sizeof wide), QCC_BAD_MODEL, "found UTF-16");
    ASSERT_FAILS(try_parse(pointer, strlen(pointer)), QCC_BAD_MODEL, "found a Git LFS pointer");
    ASSERT_FAILS(try_parse(NULL, 0), QCC_BAD_MODEL, "found an empty file");
}

START_TEST(floats_survive_printing)
{
    enum { COUNT = 20000 };
    rt_tensor *floats = ir_tensor_new(test_ctx->arena, QCC_F32, 1, (int64_t[]){COUNT});
    for (uint32_t i = 0; i < COUNT; i++) {
        uint32_t bits = i < 512 ? i << 23 : i * 2654435761U;
        float *value = memcpy((float *)floats->data + i, &bits, sizeof bits);
        *value = isnan(*value) ? NAN : *value;
    }
    ir_module *module = ir_module_new(test_ctx, NULL, "m");
    ir_add_attribute(module, "a", ir_type_of_tensor(test_ctx, floats), floats);
    rt_tensor *parsed = ir_find_attribute(test_parse(test_print(module)), "a")->slot->tensor;
    ck_assert_mem_eq(parsed->data, floats->data, rt_tensor_bytes(floats));
}

/* ---- Damage ---- */

static void assert_located(qcc_status status)
{
    const char *message = test_error.message;
    if (status == QCC_OK || strncmp(message, "test.qir:", 9) != 0 || !strstr(message, "^"))
        ck_abort_msg("status %d: %s", status, message);
}

START_TEST(refuses_a_file_cut_anywhere)
{
    const char *text = test_print(test_parse(sample()));
    for (size_t size = 0; size < strlen(text) - 1; size++)
        assert_located(try_parse(text, size));
}

START_TEST(survives_a_changed_character)
{
    static const char replacements[] = " \n\"\\%@{}[](),:=-09.ex";
    char *text = ir_strdup(test_ctx->arena, test_print(test_parse(sample())));
    size_t size = strlen(text);
    for (size_t i = 0; i < size; i++) {
        char original = text[i];
        text[i] = replacements[(i + 7 * (size_t)_i) % strlen(replacements)];
        qcc_status status = try_parse(text, size);
        if (status != QCC_OK)
            assert_located(status);
        text[i] = original;
    }
}

typedef struct attempt {
    ir_arena *arena;
    const char *text;
    int allocations_left, held;
} attempt;

static void *allocate_or_fail(void *data, size_t size, size_t alignment)
{
    attempt *a = data;
    if (a->allocations_left-- == 0)
        return NULL;
    a->held++;
    return aligned_alloc(alignment, (size_t)rt_round_up((int64_t)size, (int64_t)alignment));
}

static void release(void *data, void *memory, size_t size)
{
    ((attempt *)data)->held--;
    free(memory);
}

static qcc_status parse_attempt(void *data)
{
    attempt *a = data;
    ir_module *module;
    return fe_parse_qir(ir_context_new(a->arena, &test_error), "test.qir", a->text, strlen(a->text),
                        &module);
}

START_TEST(releases_everything_when_memory_runs_out)
{
    const char *text = sample();
    qcc_status status = QCC_NO_MEMORY;
    for (int allowed = 1; status == QCC_NO_MEMORY; allowed++) {
        attempt a = {.text = text, .allocations_left = allowed};
        a.arena = ir_arena_root((rt_allocator){allocate_or_fail, release, &a});
        status = ir_protect(a.arena, parse_attempt, &a, &test_error);
        ir_arena_free(a.arena);
        ck_assert_int_eq(a.held, 0);
    }
    ASSERT_OK(status);
}

/* ---- Limits ---- */

static const char *nested_modules(int depth)
{
    return ir_format(test_ctx->arena, "%s%s", repeat("module @m {", depth), repeat("}", depth));
}

static const char *nested_expression(int depth)
{
    return ir_format(test_ctx->arena, "module @m { attr @a: f32[%s1%s] }", repeat("(", depth),
                     repeat(")", depth));
}

/* A chain of methods, in which each calls the one `step` further on. */
static const char *nested_calls(int depth, int step)
{
    ir_text text = {test_ctx->arena};
    ir_puts(&text, "module @m {\n");
    for (int i = 0; i < depth; i++) {
        ir_printf(&text, "method @%d(%%self) {\n", i);
        if (i + step >= 0 && i + step < depth)
            ir_printf(&text, "call_method %%self, @%d()\n", i + step);
        ir_puts(&text, "return }\n");
    }
    ir_puts(&text, "}");
    return ir_string(&text);
}

static const char *forward_calls(int depth)
{
    return nested_calls(depth, 1);
}

static const char *backward_calls(int depth)
{
    return nested_calls(depth, -1);
}

static const char *(*const nestings[])(int depth) = {nested_modules, nested_expression,
                                                     forward_calls, backward_calls};

START_TEST(limits_nesting)
{
    test_parse(nestings[_i](IR_MAX_NESTING));
    for (int depth = IR_MAX_NESTING + 1; depth < 50000; depth *= 200) {
        const char *text = nestings[_i](depth);
        ASSERT_FAILS(try_parse(text, strlen(text)), QCC_UNSUPPORTED, "to nest at most 128 deep");
    }
}

START_TEST(reads_a_hundred_thousand_nodes)
{
    enum { COUNT = 100000 };
    ir_text text = {test_ctx->arena};
    ir_puts(&text, "module @m { method @forward(%self, %0: f32[n]) {\n");
    for (int i = 0; i < COUNT; i++)
        ir_printf(&text, "%%%d = add %%%d, %%0\n", i + 1, i);
    ir_printf(&text, "return %%%d }}", COUNT);
    const ir_graph *graph = ir_find_method(test_parse(ir_string(&text)), "forward")->graph;
    ck_assert_int_eq(graph->node_count, COUNT + 1);
    ck_assert_int_eq(graph->last->loc.line, COUNT + 2);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("frontend/qir/parse");
    TCase *tests = test_scratch_case(suite, "parse");
    tcase_add_loop_test(tests, accepts_any_line_ending, 0, 3);
    tcase_add_test(tests, names_what_is_not_text);
    tcase_add_test(tests, floats_survive_printing);
    tcase_add_test(tests, refuses_a_file_cut_anywhere);
    tcase_add_loop_test(tests, survives_a_changed_character, 0, 3);
    tcase_add_test(tests, releases_everything_when_memory_runs_out);
    tcase_add_loop_test(tests, limits_nesting, 0, RT_COUNT(nestings));
    tcase_add_test(tests, reads_a_hundred_thousand_nodes);
    return suite;
}
