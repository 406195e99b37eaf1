/* Compiled code gives the interpreter's very bits, NaN payloads aside, for every op. */
#include "ir/op.h"
#include "tests/support/scratch.h"
#include "tools/libqcc/qcc.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* In cases and types, $ stands for the element type, ? for the rows and # for their length. */
#define PACK "%p = linear_prepack %weight, %scale, %zero\n"
#define COUNTS "%counts = expand %scale {shape = [2048]}\n"

#define WINDOW "{kernel = [3, 3], size = [?, #], pads = [1, 1, 1, 1]}"
#define TAPS(filters) "%w = reshape " filters " {shape = [5, 3, 3, 5]}\n"
#define CHANNEL_TAPS(filters) TAPS(filters) "%v = slice %w {axis = 3, start = 0, end = 1}\n"

static const struct op_case {
    const char *body;
    unsigned dtypes;
} cases[] = {
#include "tests/ir/ops/cases.def"
};

typedef enum content { ANY, NONZERO, INDEX, SCALE, ZERO_POINT } content;

/* A case's method has as parameters those of these that it mentions, and always the first. */
static const struct param {
    const char *name, *type;
    content content;
} params[] = {
    {"a", "$[?, #]"},
    {"b", "$[?, #]"},
    {"nonzero", "$[?, #]", NONZERO},
    {"scalar", "$[]"},
    {"five", "$[5]"},
    {"row", "$[#]"},
    {"column", "$[?, 1]"},
    {"tall", "$[21, #]"},
    {"square", "$[#, #]"},
    {"cube", "$[2, ?, #]"},
    {"image", "$[2, 5, ?, #]"},
    {"pixels", "$[2, ?, #, 5]"},
    {"filters", "$[5, 5, 3, 3]"},
    {"filters8", "i8[5, 5, 3, 3]"},
    {"mask", "bool[?, #]"},
    {"codes", "i8[19, #]"},
    {"weight", "i8[19, 21]"},
    {"blocks", "f32[?, 32]"},
    {"nibbles", "u8[19, 2, 8]"},
    {"block_scales", "f32[19, 2]"},
    {"block_zeros", "u8[19, 2]"},
    {"indices", "i64[?, #]", INDEX},
    {"indices32", "i32[?, 5]", INDEX},
    {"pairs", "i64[5, 2]", INDEX},
    {"scale", "f32[]", SCALE},
    {"scales", "f32[#]", SCALE},
    {"zero", "i32[]", ZERO_POINT},
    {"zeros", "i32[#]", ZERO_POINT},
};

typedef struct case_size {
    int64_t rows, length;
} case_size;

/* Around the widths of vectors and of their unrolled loops; then the empty ones. */
static const case_size case_sizes[] = {{3, 1},  {3, 15}, {1, 16},  {3, 17}, {3, 63},
                                       {2, 64}, {3, 65}, {3, 257}, {3, 0},  {0, 5}};

static uint64_t random_state = 1;

/* ---- Models ---- */

static bool mentions(const char *text, const char *prefix, const char *name)
{
    const char *word = ir_format(test_ctx->arena, "%s%s", prefix, name);
    for (const char *at = text; (at = strstr(at, word)); at++)
        if (!ir_is_name_char(at[strlen(word)]))
            return true;
    return false;
}

static bool uses(const struct op_case *c, const ir_op *op)
{
    return mentions(c->body, " ", op->name);
}

/* The last line, outside any braces, that names results. */
static const char *last_definition(const struct op_case *c)
{
    const char *line = c->body;
    int depth = 0;
    for (const char *at = c->body; *at; at++) {
        depth += (*at == '{') - (*at == '}');
        if (*at == '\n' && depth == 0 && at[1 + strspn(at + 1, " ")] == '%')
            line = at + 1;
    }
    return line;
}

static unsigned dtypes_of(const struct op_case *c)
{
    const char *name = strchr(last_definition(c), '=') + 2;
    const ir_op *op = ir_find_op(ir_strndup(test_ctx->arena, name, strcspn(name, " ")));
    ck_assert_msg(op, "no such op: %s", name);
    return c->dtypes ? c->dtypes : op->operands[0].name ? op->operands[0].accepts : IR_F32;
}

/* Sizes are named if `fixed` is NULL. */
static const char *fill_in(const char *pattern, qcc_dtype dtype, const case_size *fixed)
{
    ir_text text = {test_ctx->arena};
    for (const char *at = pattern; *at; at++) {
        if (*at == '$')
            ir_puts(&text, rt_dtype_name(dtype));
        else if (*at != '?' && *at != '#')
            ir_write(&text, at, 1);
        else if (fixed)
            ir_printf(&text, "%" PRId64, *at == '?' ? fixed->rows : fixed->length);
        else
            ir_puts(&text, *at == '?' ? "rows" : "length");
    }
    return ir_string(&text);
}

static bool has_param(const struct op_case *c, const struct param *param)
{
    return param == params || mentions(c->body, "%", param->name);
}

static const char *model_pattern(const struct op_case *c)
{
    ir_text text = {test_ctx->arena};
    ir_puts(&text, "qir 1\nmodule @m {\nattr @state: f32[2] = [1.0, 2.5]\n");
    if (uses(c, &ir_op_call_method))
        ir_puts(&text, "method @twice(%self, %x: $[i, j]) {\n%y = add %x, %x\nreturn %y\n}\n");
    ir_puts(&text, "method @forward(%self");
    for (const struct param *param = params; param < params + RT_COUNT(params); param++)
        if (has_param(c, param))
            ir_printf(&text, ", %%%s: %s", param->name, param->type);
    const char *results = last_definition(c);
    ir_printf(&text, ") {\n%s\nreturn %.*s\n}\n}\n", c->body, (int)strcspn(results, "="), results);
    return ir_string(&text);
}

/* ---- Inputs ---- */

static uint64_t random_bits(void)
{
    random_state = random_state * 6364136223846793005U + 1442695040888963407U;
    return random_state ^ random_state >> 32;
}

static int64_t random_below(int64_t bound)
{
    return (int64_t)(random_bits() % (uint64_t)bound);
}

static float random_float(bool extreme)
{
    static const float sizes[] = {0,       0x1p-149F, FLT_MIN, 0.5F,     1,
                                  2.5F,    127.5F,    255,     88.7F,    0x1p23F,
                                  0x1p31F, 0x1p63F,   FLT_MAX, INFINITY, NAN};
    float unit = (float)(random_below(1 << 24) - (1 << 23)) * 0x1p-23F;
    if (!extreme)
        return 4 * unit;
    if (random_below(3) == 0)
        return ldexpf(unit, (int)random_below(260) - 132);
    return copysignf(sizes[random_below(RT_COUNT(sizes))], unit);
}

static double random_double(bool extreme)
{
    double x = random_float(extreme);
    if (random_below(4) == 0)
        return x;
    x *= 1 + (double)random_below(1 << 28) * 0x1p-52;
    return extreme ? ldexp(x, (int)random_below(2000) - 1000) : x;
}

static int64_t random_integer(qcc_dtype dtype, bool extreme)
{
    if (dtype == QCC_BOOL)
        return random_below(2);
    switch (extreme ? random_below(4) : 0) {
    case 0: return random_below(7) - 3;
    case 1: return rt_dtype_min(dtype) + random_below(2);
    case 2: return rt_dtype_max(dtype) - random_below(2);
    default: return (int64_t)random_bits();
    }
}

static void fill(rt_tensor *tensor, content kind, int64_t length, bool extreme)
{
    for (int64_t i = 0; i < tensor->count; i++) {
        if (kind == SCALE)
            ((float *)tensor->data)[i] = fabsf(random_float(false)) + 0.01F;
        else if (rt_dtype_is_float(tensor->dtype))
            rt_set_real(tensor, i,
                        tensor->dtype == QCC_F32 ? random_float(extreme) : random_double(extreme));
        else if (kind == INDEX)
            rt_set_integer(tensor, i, random_below(rt_max(2 * length, 1)) - length);
        else if (kind == ZERO_POINT)
            rt_set_integer(tensor, i, random_below(128));
        else
            rt_set_integer(tensor, i, random_integer(tensor->dtype, extreme));
        if (kind == NONZERO && rt_get_real(tensor, i) == 0)
            rt_set_real(tensor, i, -1);
    }
}

static qcc_array make_input(const struct param *param, const qcc_port *port, case_size size,
                            bool extreme)
{
    int64_t dims[QCC_MAX_RANK];
    for (int i = 0; i < port->rank; i++) {
        const char *name = port->dim_names[i];
        dims[i] = !name ? port->shape[i] : strcmp(name, "rows") == 0 ? size.rows : size.length;
    }
    rt_tensor *tensor = ir_tensor_new(test_ctx->arena, port->dtype, port->rank, dims);
    fill(tensor, param->content, size.length, extreme);
    return rt_tensor_array(tensor, param->name);
}

/* ---- Running ---- */

/* Each has a model of its own, and so its own state. The first is the reference. */
static const char *const engines[][2] = {
    {"interpret", "1"}, {"optimize", "0"}, {"optimize", "2"}, {"cpu", "sm_80"}, {"cpu", "sm_90a"}};
enum { ENGINES = RT_COUNT(engines), FIRST_GPU = 3, GPUS = ENGINES - FIRST_GPU };

typedef struct engine {
    bool sits_out;
    qcc_model *model;
    qcc_program *program;
    qcc_context *context;
    qcc_status status;
    qcc_error error;
} engine;

static void start(engine *e, const char *path, const char *const option[2])
{
    qcc_options *options;
    ck_assert(qcc_options_new(&options, NULL) == QCC_OK);
    ck_assert(qcc_options_set(options, "threads", "1", NULL) == QCC_OK);
    ck_assert(qcc_options_set(options, option[0], option[1], NULL) == QCC_OK);
    e->status = qcc_model_load(path, options, &e->model, &e->error);
    if (e->status == QCC_OK)
        e->status = qcc_compile(e->model, options, &e->program, &e->error);
    if (e->status == QCC_OK)
        e->status = qcc_context_new(e->program, &e->context, &e->error);
    qcc_options_free(options);
}

/* What sets a compiled output apart from the interpreter's, or NULL. */
static const char *difference(const qcc_array *expected, const qcc_array *found)
{
    if (!found || found->dtype != expected->dtype || found->rank != expected->rank ||
        memcmp(found->shape, expected->shape, (size_t)found->rank * sizeof(int64_t)) != 0)
        return "the type differs";
    rt_tensor a = {expected->dtype, .data = (void *)expected->data};
    rt_tensor b = {found->dtype, .data = (void *)found->data};
    size_t size = rt_dtype_size(a.dtype);
    for (int64_t i = 0; i < rt_element_count(found->rank, found->shape); i++)
        if (memcmp((char *)a.data + (size_t)i * size, (char *)b.data + (size_t)i * size, size) !=
                0 &&
            !(isnan(rt_get_real(&a, i)) && isnan(rt_get_real(&b, i))))
            return ir_format(test_ctx->arena, "element %" PRId64 " is %.9g, not %.9g", i,
                             rt_get_real(&b, i), rt_get_real(&a, i));
    return NULL;
}

static const char *disagreement(const engine *reference, const engine *e)
{
    if (e->status != QCC_OK)
        return reference->status != QCC_OK ? NULL : e->error.message;
    if (reference->status != QCC_OK)
        return ir_format(test_ctx->arena, "only the interpreter says %s", reference->error.message);
    const char *cause = NULL;
    const qcc_array *expected;
    for (size_t i = 0; !cause && (expected = qcc_context_output(reference->context, i)); i++)
        cause = difference(expected, qcc_context_output(e->context, i));
    return cause;
}

static void run_all(engine all[ENGINES], const struct op_case *c, case_size size, bool extreme)
{
    qcc_array inputs[RT_COUNT(params)];
    size_t count = 0;
    for (const struct param *param = params; param < params + RT_COUNT(params); param++)
        if (has_param(c, param)) {
            inputs[count] =
                make_input(param, qcc_program_input(all->program, count), size, extreme);
            count++;
        }
    for (engine *e = all; e < all + ENGINES; e++)
        if (e->context)
            e->status = qcc_run(e->context, inputs, count, &e->error);
}

/* Some ops refuse an empty operand; then every engine must. */
static void expect_agreement(const engine all[ENGINES], case_size size, const char *text)
{
    ck_assert_msg(all->status == QCC_OK || size.rows * size.length == 0, "%s", all->error.message);
    for (int i = 1; i < ENGINES; i++) {
        const char *cause = all[i].sits_out ? NULL : disagreement(all, &all[i]);
        ck_assert_msg(!cause, "with %s=%s on %" PRId64 " rows of %" PRId64 ": %s, in %s",
                      engines[i][0], engines[i][1], size.rows, size.length, cause,
                      strstr(text, "@forward"));
    }
}

/* A sanitizer cannot see into generated code, so it gets only a part of even a long run. */
static bool tries_everything(void)
{
    return test_is_long() && !TEST_UNDER_ASAN;
}

/* The emulator is slow to compile, so the GPUs take turns, and rest through most fixed sizes. */
static bool sits_out(int index, int turn, bool is_fixed)
{
    int period = GPUS * (is_fixed ? RT_COUNT(case_sizes) : 1) * (TEST_UNDER_ASAN ? 4 : 1);
    return index >= FIRST_GPU && turn % period != index - FIRST_GPU && !tries_everything();
}

static void check_model(const struct op_case *c, qcc_dtype dtype, const case_size *fixed)
{
    int turn = (int)(c - cases + dtype + (fixed ? fixed - case_sizes : 0));
    const char *text = fill_in(model_pattern(c), dtype, fixed);
    engine all[ENGINES] = {0};
    test_write("case.qir", text, strlen(text));
    for (int i = 0; i < ENGINES; i++)
        if (!(all[i].sits_out = sits_out(i, turn, fixed)))
            start(&all[i], "case.qir", engines[i]);
    for (int i = 0; i < 2 * (fixed ? 1 : RT_COUNT(case_sizes)); i++) {
        case_size size = fixed ? *fixed : case_sizes[i / 2];
        if (all->context)
            run_all(all, c, size, i % 2);
        expect_agreement(all, size, text);
    }
    for (engine *e = all; e < all + ENGINES; e++) {
        qcc_context_free(e->context);
        qcc_program_free(e->program);
        qcc_model_free(e->model);
    }
}

/* Except in the long run, the rare integers take turns at the cases. Under the sanitizer, so does
 * every type but a case's first. */
static bool takes_part(qcc_dtype dtype, int case_number)
{
    unsigned dtypes = dtypes_of(&cases[case_number]), bit = 1U << dtype;
    bool takes_turns = IR_RARE_INTEGERS & bit || (TEST_UNDER_ASAN && dtypes & (bit - 1));
    return dtypes & bit && (!takes_turns || (case_number + dtype) % 8 == 0 || tries_everything());
}

START_TEST(agrees_on_named_sizes)
{
    for (qcc_dtype dtype = 0; dtype <= QCC_U64; dtype++)
        if (takes_part(dtype, _i))
            check_model(&cases[_i], dtype, NULL);
}

/* Each size needs a compilation. So a case usually takes one size, and its neighbours and its
 * other types take the rest. */
START_TEST(agrees_on_fixed_sizes)
{
    int step = tries_everything() ? 1 : RT_COUNT(case_sizes);
    for (qcc_dtype dtype = 0; dtype < QCC_F64; dtype++)
        for (int i = (_i + (int)dtype) % step; takes_part(dtype, _i) && i < RT_COUNT(case_sizes);
             i += step)
            check_model(&cases[_i], dtype, &case_sizes[i]);
}

START_TEST(every_op_has_a_case)
{
    ir_text missing = {test_ctx->arena};
    for (const ir_op *const *op = ir_ops; *op; op++) {
        int i = 0;
        while (i < RT_COUNT(cases) && !uses(&cases[i], *op))
            i++;
        if (i == RT_COUNT(cases) && *op != &ir_op_custom && *op != &ir_op_host)
            ir_printf(&missing, " %s", (*op)->name);
    }
    ck_assert_msg(!missing.size, "tests/ir/ops/cases.def lacks:%s", ir_string(&missing));
}

Suite *test_suite(void)
{
    /* One search for leaks at the end finds as much as one after each test. */
    if (TEST_UNDER_ASAN)
        setenv("CK_FORK", "no", 0);
    Suite *suite = suite_create("ir/ops/agreement");
    tcase_add_test(test_scratch_case(suite, "coverage"), every_op_has_a_case);
    tcase_add_loop_test(test_scratch_case(suite, "named"), agrees_on_named_sizes, 0,
                        RT_COUNT(cases));
    tcase_add_loop_test(test_scratch_case(suite, "fixed"), agrees_on_fixed_sizes, 0,
                        RT_COUNT(cases));
    return suite;
}
