#include "frontend/safetensors/safetensors.h"

#include "tests/support/scratch.h"

static const char path[] = "w.safetensors";

/* The header is written with ' for ", and padded so that the data lies at 8 * n + `skew`. */
static ir_text encode(const char *header, const void *data, size_t size, size_t skew)
{
    ir_text file = {test_ctx->arena};
    uint64_t length = (uint64_t)rt_round_up((int64_t)strlen(header), 8) + skew;
    ir_write(&file, &length, sizeof length);
    ir_printf(&file, "%-*s", (int)length, header);
    for (char *c = file.data + sizeof length; (c = strchr(c, '\''));)
        *c = '"';
    ir_write(&file, data, size);
    return file;
}

static qcc_status open_bytes(const void *bytes, size_t size, fe_safetensors **file)
{
    test_write(path, bytes, size);
    return fe_open_safetensors(test_ctx->arena, path, file, &test_error);
}

static qcc_status load(fe_safetensors *file, const char *key, qcc_dtype dtype, rt_tensor **out)
{
    fe_stored_tensor *stored = ir_name_find(&file->index, key);
    ck_assert_ptr_nonnull(stored);
    return fe_load_tensor(file, stored, dtype, out, &test_error);
}

/* A file whose tensor "t" has two elements. */
static fe_safetensors *open_pair(const char *format, const void *data, size_t size, size_t skew)
{
    const char *header = ir_format(
        test_ctx->arena,
        "{'__metadata__':{'format':'pt'},'t':{'dtype':'%s','shape':[2],'data_offsets':[0,%zu]}}",
        format, size);
    ir_text bytes = encode(header, data, size, skew);
    fe_safetensors *file;
    ASSERT_OK(open_bytes(bytes.data, bytes.size, &file));
    return file;
}

static const struct {
    const char *format, *bytes;
    size_t size;
    qcc_dtype dtype;
    double values[2];
    const char *problem;
} conversions[] = {
    {"F32", "\0\0\xC0\x3F\0\0\0\xC0", 8, QCC_F32, {1.5, -2}},
    {"F16", "\0\x3E\0\xC0", 4, QCC_F32, {1.5, -2}},
    {"BF16", "\xC0\x3F\0\xC0", 4, QCC_F32, {1.5, -2}},
    {"F64", "\0\0\0\0\0\0\xF8\x3F\0\0\0\0\0\0\0\xC0", 16, QCC_F32, {1.5, -2}},
    {"I8", "\x80\x7F", 2, QCC_I8, {-128, 127}},
    {"I8", "\x80\x7F", 2, QCC_I64, {-128, 127}},
    {"U8", "\x80\xFF", 2, QCC_I32, {128, 255}},
    {"I16", "\0\x80\xFF\xFF", 4, QCC_I32, {-32768, -1}},
    {"U16", "\0\x80\xFF\xFF", 4, QCC_I32, {32768, 65535}},
    {"U32", "\1\0\0\0\xFF\xFF\xFF\xFF", 8, QCC_I64, {1, 4294967295}},
    {"I64", "\7\0\0\0\0\0\0\0\xFE\xFF\xFF\xFF\xFF\xFF\xFF\xFF", 16, QCC_I8, {7, -2}},
    {"BOOL", "\1\0", 2, QCC_BOOL, {1, 0}},
    {"BOOL", "\1\2", 2, QCC_BOOL, .problem = "fit bool in \"t\", but element 1 does not"},
    {"I8", "\xFF\0", 2, QCC_U8, .problem = "fit u8 in \"t\", but element 0 does not"},
    {"U64", "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\x80", 16, QCC_I64, .problem = "element 1 does not"},
    {"F64", "\0\0\0\0\0\0\0\x7F\0\0\0\0\0\0\0\0", 16, QCC_F32, .problem = "element 0 does not"},
    {"I8", "\0\0", 2, QCC_F32, .problem = "expected f32 in \"t\", found I8"},
    {"F16", "\0\0\0\0", 4, QCC_I32, .problem = "expected i32 in \"t\", found F16"},
};

START_TEST(converts_elements)
{
    for (size_t skew = 0; skew < 2; skew++) {
        fe_safetensors *file =
            open_pair(conversions[_i].format, conversions[_i].bytes, conversions[_i].size, skew);
        rt_tensor *tensor;
        qcc_status status = load(file, "t", conversions[_i].dtype, &tensor);
        if (conversions[_i].problem) {
            ASSERT_FAILS(status, QCC_BAD_MODEL, conversions[_i].problem);
            continue;
        }
        ASSERT_OK(status);
        ck_assert_int_eq(tensor->dtype, conversions[_i].dtype);
        for (int i = 0; i < 2; i++)
            ck_assert_double_eq(rt_get_real(tensor, i), conversions[_i].values[i]);
    }
}

START_TEST(maps_a_tensor_once)
{
    fe_safetensors *file = open_pair("F32", (float[]){1, 2}, 8, 0);
    file->lends_tensors = true;
    rt_tensor *first, *second;
    ASSERT_OK(load(file, "t", QCC_F32, &first));
    ASSERT_OK(load(file, "t", QCC_F32, &second));
    ck_assert_ptr_eq(first->data, file->reader->mapping->data + file->head.size);
    ck_assert_ptr_eq(first, second);
}

START_TEST(refuses_an_unknown_format_only_when_it_is_used)
{
    fe_safetensors *file = open_pair("F8_E4M3", "ab", 2, 0);
    rt_tensor *tensor;
    ASSERT_FAILS(load(file, "t", QCC_F32, &tensor), QCC_UNSUPPORTED, "found F8_E4M3");
}

#define ENTRY(key, shape, offsets) \
    "'" key "':{'dtype':'F32','shape':" shape ",'data_offsets':" offsets "}"

static const struct {
    const char *header, *problem;
} damage[] = {
    {"[]", "found another format"},
    {"{'t':", "expected a JSON header"},
    {"{" ENTRY("t", "[1]", "[0,4]") "," ENTRY("t", "[1]", "[4,8]") "}", "duplicate"},
    {"{'t':3}", "expected a \"dtype\" for \"t\""},
    {"{" ENTRY("t", "[-1]", "[0,4]") "}", "expected a \"shape\""},
    {"{" ENTRY("t", "[1.0]", "[0,4]") "}", "expected a \"shape\""},
    {"{" ENTRY("t", "[1,1,1,1,1,1,1,1,1]", "[0,4]") "}", "at most 8 axes"},
    {"{" ENTRY("t", "[4294967296,4294967296]", "[0,0]") "}", "2^40 elements"},
    {"{" ENTRY("t", "[1]", "[0]") "}", "two ascending"},
    {"{" ENTRY("t", "[1]", "[4,0]") "}", "two ascending"},
    {"{" ENTRY("t", "[1]", "[-4,0]") "}", "two ascending"},
    {"{" ENTRY("t", "[2]", "[0,4]") "}", "expected 8 bytes for \"t\", found 4"},
    {"{" ENTRY("t", "[1]", "[8,12]") "}", "cut short"},
    {"{" ENTRY("t", "[1]", "[9223372036854775803,9223372036854775807]") "}", "cut short"},
    {"{" ENTRY("a", "[1]", "[4,8]") "," ENTRY("b", "[2]", "[0,8]") "}", "they overlap"},
};

START_TEST(refuses_a_damaged_header)
{
    ir_text bytes = encode(damage[_i].header, "12345678", 8, 0);
    fe_safetensors *file;
    ASSERT_FAILS(open_bytes(bytes.data, bytes.size, &file), QCC_BAD_MODEL, damage[_i].problem);
}

START_TEST(refuses_a_file_cut_anywhere)
{
    ir_text bytes = encode("{" ENTRY("t", "[2]", "[0,8]") "}", "12345678", 8, 0);
    fe_safetensors *file;
    for (size_t size = 0; size < bytes.size; size++)
        ASSERT_FAILS(open_bytes(bytes.data, size, &file), QCC_BAD_MODEL, "w.safetensors: error: ");
}

START_TEST(recognizes_a_git_lfs_pointer)
{
    static const char pointer[] = "version https://git-lfs.github.com/spec/v1\noid sha256:0\n";
    fe_safetensors *file;
    ASSERT_FAILS(open_bytes(pointer, strlen(pointer), &file), QCC_BAD_MODEL, "git lfs pull");
}

static rt_tensor *counting(qcc_dtype dtype, int64_t count)
{
    rt_tensor *tensor = ir_tensor_new(test_ctx->arena, dtype, 1, &count);
    for (int64_t i = 0; i < count; i++)
        rt_set_integer(tensor, i, i + 1);
    return tensor;
}

START_TEST(writes_tensors_aligned_and_without_gaps)
{
    fe_tensor_store store = fe_tensor_store_new(test_ctx->arena);
    fe_store_tensor(&store, counting(QCC_I8, 3), "odd");
    fe_store_tensor(&store, counting(QCC_I32, 2), "even");
    fe_file file = fe_safetensors_file(&store, path);
    ASSERT_OK(fe_write_file(file.path, file.chunks, file.count, &test_error));
    ir_text expected = encode("{'even':{'dtype':'I32','shape':[2],'data_offsets':[0,8]},"
                              "'odd':{'dtype':'I8','shape':[3],'data_offsets':[8,11]}}",
                              "\1\0\0\0\2\0\0\0\1\2\3", 11, 8);
    ck_assert_mem_eq(test_read(path), expected.data, expected.size + 1);
}

START_TEST(gives_each_tensor_one_valid_key)
{
    fe_tensor_store store = fe_tensor_store_new(test_ctx->arena);
    rt_tensor *first = counting(QCC_I8, 1);
    ck_assert_str_eq(fe_store_tensor(&store, first, "w"), "w");
    ck_assert_str_eq(fe_store_tensor(&store, first, "tied"), "w");
    static const char *const keys[][2] = {{"w.1", "w.1"},
                                          {"w", "w.2"},
                                          {"__metadata__", "__metadata__.1"},
                                          {"größe", "größe"},
                                          {"not\xFFtext", "not\uFFFDtext"}};
    for (int i = 0; i < RT_COUNT(keys); i++)
        ck_assert_str_eq(fe_store_tensor(&store, counting(QCC_I8, 1), keys[i][0]), keys[i][1]);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("frontend/safetensors");
    TCase *tests = test_scratch_case(suite, "safetensors");
    tcase_add_loop_test(tests, converts_elements, 0, RT_COUNT(conversions));
    tcase_add_test(tests, maps_a_tensor_once);
    tcase_add_test(tests, refuses_an_unknown_format_only_when_it_is_used);
    tcase_add_loop_test(tests, refuses_a_damaged_header, 0, RT_COUNT(damage));
    tcase_add_test(tests, refuses_a_file_cut_anywhere);
    tcase_add_test(tests, recognizes_a_git_lfs_pointer);
    tcase_add_test(tests, writes_tensors_aligned_and_without_gaps);
    tcase_add_test(tests, gives_each_tensor_one_valid_key);
    return suite;
}
