#include "frontend/numpy/numpy.h"

#include "frontend/files/files.h"
#include "tests/frontend/numpy_files.h"
#include "tests/support/suite.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define HEADER(descr, shape) "{'descr': " descr ", 'fortran_order': False, 'shape': " shape ", }\n"

static ir_arena *arena;
static qcc_error error;
static const char *folder, *npy_path, *npz_path;

static void set_up(void)
{
    arena = ir_arena_root((rt_allocator){0});
    folder = mkdtemp(ir_strdup(arena, P_tmpdir "/qcc-numpy-XXXXXX"));
    ck_assert_ptr_nonnull(folder);
    npy_path = ir_format(arena, "%s/some data.npy", folder);
    npz_path = ir_format(arena, "%s/some data.NPZ", folder);
}

static void tear_down(void)
{
    unlink(npy_path);
    unlink(npz_path);
    ck_assert_msg(rmdir(folder) == 0, "a temporary file was left in %s", folder);
    ir_arena_free(arena);
}

/* Every file goes by the same name, since the reader looks only at the contents. */
static qcc_status load(ir_text file, fe_arrays *out)
{
    FILE *stream = fopen(npy_path, "wb");
    ck_assert_ptr_nonnull(stream);
    ck_assert_uint_eq(fwrite(ir_string(&file), 1, file.size, stream), file.size);
    ck_assert_int_eq(fclose(stream), 0);
    return fe_read_arrays(arena, npy_path, out, NULL, &error);
}

static qcc_array load_one(ir_text file)
{
    fe_arrays arrays;
    ck_assert_msg(load(file, &arrays) == QCC_OK, "%s", error.message);
    ck_assert_int_eq(arrays.count, 1);
    return arrays.items[0];
}

static void expect_message(const char *path, const char *cause)
{
    ck_assert_msg(strstr(error.message, path) && strstr(error.message, cause),
                  "expected '%s', found '%s'", cause, error.message);
}

static void expect_refusal(ir_text file, const char *cause)
{
    fe_arrays arrays;
    ck_assert_int_eq(load(file, &arrays), QCC_BAD_DATA);
    expect_message(npy_path, cause);
}

static void expect_array(qcc_array found, qcc_array expected)
{
    size_t size = rt_dtype_size(expected.dtype);
    ck_assert_pstr_eq(found.name, expected.name);
    ck_assert_str_eq(rt_describe_shape(found.dtype, found.rank, found.shape).text,
                     rt_describe_shape(expected.dtype, expected.rank, expected.shape).text);
    ck_assert_uint_eq((uintptr_t)found.data % size, 0);
    size *= (size_t)rt_element_count(expected.rank, expected.shape);
    ck_assert(!expected.data || memcmp(found.data, expected.data, size) == 0);
}

static const int32_t pair[] = {7, -9};

static qcc_array pair_array(const char *name)
{
    return (qcc_array){name, QCC_I32, 1, {2}, pair};
}

static ir_text pair_file(int version)
{
    return make_npy(arena, version, HEADER("'<i4'", "(2,)"), pair, sizeof pair);
}

/* ---- Reading .npy ---- */

static const struct {
    const char *code, *big_endian; /* Two elements. */
    qcc_dtype dtype;
    const void *expected;
} types[] = {
    {"b1", "\0\x55", QCC_BOOL, (const uint8_t[]){0, 1}},
    {"i1", "\x80\x7F", QCC_I8, (const int8_t[]){-128, 127}},
    {"u1", "\xFF\1", QCC_U8, (const uint8_t[]){255, 1}},
    {"i2", "\x80\0\1\2", QCC_I16, (const int16_t[]){-32768, 258}},
    {"u2", "\xFF\xFF\1\2", QCC_U16, (const uint16_t[]){65535, 258}},
    {"i4", "\xFF\xFF\xFF\xFE\1\2\3\4", QCC_I32, (const int32_t[]){-2, 0x01020304}},
    {"u4", "\xFF\xFF\xFF\xFE\1\2\3\4", QCC_U32, (const uint32_t[]){4294967294, 0x01020304}},
    {"i8", "\x80\0\0\0\0\0\0\0\0\0\0\0\0\0\1\2", QCC_I64, (const int64_t[]){INT64_MIN, 258}},
    {"u8", "\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\0\0\0\0\0\0\1\2", QCC_U64,
     (const uint64_t[]){UINT64_MAX, 258}},
    {"f2", "\xC1\0\0\1", QCC_F32, (const float[]){-2.5F, 0x1p-24F}},
    {"f4", "\x3F\xC0\0\0\xC0\0\0\0", QCC_F32, (const float[]){1.5F, -2}},
    {"f8", "\x3F\xF0\0\0\0\0\0\1\xC0\0\0\0\0\0\0\0", QCC_F64, (const double[]){1 + 0x1p-52, -2}},
};

START_TEST(reads_each_type_in_both_byte_orders)
{
    size_t size = (size_t)(types[_i].code[1] - '0');
    for (const char *order = "><"; *order; order++) {
        char data[16];
        for (size_t i = 0; i < 2 * size; i++)
            data[i] = types[_i].big_endian[*order == '>' ? i : i ^ (size - 1)];
        const char *header = ir_format(arena, HEADER("'%c%s'", "(2,)"), *order, types[_i].code);
        expect_array(load_one(make_npy(arena, 1, header, data, 2 * size)),
                     (qcc_array){NULL, types[_i].dtype, 1, {2}, types[_i].expected});
    }
}

START_TEST(reads_each_version)
{
    expect_array(load_one(pair_file(_i)), pair_array(NULL));
}

static const char *const spellings[] = {
    "{'shape':(2,),'fortran_order':False,'descr':'<i4'}",
    " { \"descr\" : \"=i4\" , \"fortran_order\" : True , \"shape\" : ( 2 , ) , }   \r\n",
    HEADER("'i4'", "(2L,)"),
};

START_TEST(reads_other_writers_headers)
{
    expect_array(load_one(make_npy(arena, 1, spellings[_i], pair, sizeof pair)), pair_array(NULL));
}

START_TEST(reorders_fortran_arrays)
{
    /* The digits of each element are its indices. */
    static const int16_t columns[] = {0, 100, 10, 110, 20, 120, 1, 101, 11, 111, 21, 121};
    static const int16_t rows[] = {0, 1, 10, 11, 20, 21, 100, 101, 110, 111, 120, 121};
    const char *header = "{'descr': '<i2', 'fortran_order': True, 'shape': (2, 3, 2)}";
    expect_array(load_one(make_npy(arena, 1, header, columns, sizeof columns)),
                 (qcc_array){NULL, QCC_I16, 3, {2, 3, 2}, rows});
}

START_TEST(reads_scalars_and_empty_arrays)
{
    expect_array(load_one(make_npy(arena, 1, HEADER("'<i4'", "()"), pair, 4)),
                 (qcc_array){NULL, QCC_I32, 0, {0}, pair});
    const char *header = "{'descr': '>f2', 'fortran_order': True, 'shape': (3, 0)}";
    expect_array(load_one(make_npy(arena, 1, header, "", 0)),
                 (qcc_array){NULL, QCC_F32, 2, {3, 0}});
}

/* Each is followed by eight bytes of 0xFF. */
static const struct {
    const char *header, *cause;
} bad_headers[] = {
    {HEADER("'|O'", "(1,)"), "found pickled Python objects ('|O')"},
    {HEADER("'<U2'", "(1,)"), "found strings"},
    {HEADER("'|S8'", "(1,)"), "found strings"},
    {HEADER("'<c8'", "(1,)"), "found complex numbers"},
    {HEADER("'<M8[ns]'", "(1,)"), "found dates"},
    {HEADER("'<f16'", "(1,)"), "found an unsupported type ('<f16')"},
    {HEADER("''", "(1,)"), "found an unsupported type"},
    {HEADER("[('a', '<f8')]", "(1,)"), "found structured records"},
    {HEADER("'<f4'", "(3,)"), "truncated: expected 12 bytes of data, found 8"},
    {HEADER("'<f4'", "(1,)"), "longer than its shape: expected 4 bytes of data, found 8"},
    {HEADER("'<f4'", "(1000000, 1000000)"), "expected 4000000000000 bytes of data, found 8"},
    {HEADER("'<f4'", "(4294967296, 4294967296)"), "the shape is too large"},
    {HEADER("'<f4'", "(18446744073709551618,)"), "the shape is too large"},
    {HEADER("'<f4'", "(-2,)"), "expected a size of 0 or more"},
    {HEADER("'<f4'", "(2 1)"), "expected ',' or ')'"},
    {HEADER("'<f4'", "(1, 1, 1, 1, 1, 1, 1, 1, 2)"), "at most 8 axes"},
    {HEADER("'<f4'", "(2,), 'shape': (2,)"), "repeated key 'shape'"},
    {HEADER("'<f4'", "(2,)") "x", "expected its end"},
    {"{'descr': '<f4', 'shape': (2,)}", "'fortran_order' is missing"},
    {"{'fortran_order': 1}", "expected True or False at character 19"},
    {"{'descr': '<f4", "expected a string"},
    {"", "expected '{'"},
};

START_TEST(refuses_bad_arrays_alone_or_in_an_archive)
{
    ir_text file = make_npy(arena, 1, bad_headers[_i].header, &(int64_t){-1}, 8);
    expect_refusal(file, bad_headers[_i].cause);
    expect_refusal(make_zip(arena, &(member){"x.npy", file}, 1), bad_headers[_i].cause);
    expect_message(npy_path, "array 'x': ");
}

START_TEST(refuses_other_files)
{
    expect_refusal((ir_text){arena}, "found an empty file");
    expect_refusal((ir_text){arena, "\x80\4K\1.", 5}, "found pickled Python objects");
    expect_refusal((ir_text){arena, "1,2,3\n", 6}, "expected a .npy or .npz file");
    expect_refusal(pair_file(4), "found 4.0");
    expect_refusal((ir_text){arena, "\x93NUMPY\2\0\xFF\xFF\xFF\xFF", 12}, "a header of at most");
}

/* ---- Reading .npz ---- */

START_TEST(reads_archives)
{
    member members[] = {
        {"stored.npy", pair_file(1)},
        {"README", pair_file(1)},
        {"dir/d\xC3\xA9 flated.npy", pair_file(2), .deflated = true},
        {"__MACOSX/._stored.npy", {arena, "junk", 4}},
        {"zip64.npy", pair_file(1), .deflated = true, .zip64 = true},
    };
    fe_arrays arrays;
    ck_assert_int_eq(load(make_zip(arena, members, RT_COUNT(members)), &arrays), QCC_OK);
    ck_assert_int_eq(arrays.count, 3);
    expect_array(arrays.items[0], pair_array("stored"));
    expect_array(arrays.items[1], pair_array("dir/d\xC3\xA9 flated"));
    expect_array(arrays.items[2], pair_array("zip64"));
}

START_TEST(refuses_bad_archives)
{
    member twins[] = {{"x.npy", pair_file(1)}, {"x.npy", pair_file(1)}};
    expect_refusal(make_zip(arena, twins, 2), ""); /* Newer versions of libzip word this. */
    ;
    expect_refusal(make_zip(arena, &(member){"data.pkl", pair_file(1)}, 1), "no .npy files");
    expect_refusal(make_zip(arena, &(member){"x.npy", pair_file(1), .encrypted = true}, 1),
                   "array 'x': cannot be read");
    expect_refusal(make_zip(arena, &(member){"x.npy", {arena, "no array", 8}}, 1),
                   "array 'x': not in NumPy's format");
}

START_TEST(refuses_members_that_lie_about_their_size)
{
    member m = {"x.npy", pair_file(1), .deflated = true, .zip64 = true};
    m.claimed_size = m.contents.size--;
    expect_refusal(make_zip(arena, &m, 1), "array 'x': cannot be read");
    ir_puts(&m.contents, "more");
    expect_refusal(make_zip(arena, &m, 1), "array 'x': cannot be read");

    m.contents = make_npy(arena, 1, HEADER("'|u1'", "(10000000000,)"), "", 0);
    m.claimed_size = m.contents.size + 10000000000;
    expect_refusal(make_zip(arena, &m, 1), "past 256 MiB plus 100 times its size");
}

START_TEST(refuses_every_truncation)
{
    ir_text files[] = {pair_file(1), make_zip(arena, &(member){"x.npy", pair_file(1)}, 1)};
    for (ir_text file = files[_i]; file.size-- > 0;)
        expect_refusal(file, "");
}

START_TEST(no_damaged_byte_changes_the_values)
{
    member m = {"x.npy", pair_file(1), .deflated = _i, .zip64 = _i};
    ir_text file = make_zip(arena, &m, 1);
    for (size_t i = 0; i < file.size; i++) {
        fe_arrays arrays;
        file.data[i] ^= 0x10;
        if (load(file, &arrays) == QCC_OK && arrays.count > 0) /* Names have no checksum. */
            expect_array(arrays.items[0], pair_array(arrays.items[0].name));
        file.data[i] ^= 0x10;
    }
}

/* ---- Writing ---- */

static qcc_status save(const char *path, const qcc_array *arrays, size_t count)
{
    return fe_write_arrays(arena, path, arrays, count, &error);
}

START_TEST(writes_the_format_exactly)
{
    qcc_array array = pair_array("unused");
    ck_assert_int_eq(save(npy_path, &array, 1), QCC_OK);
    /* Padding makes the data start at byte 128. */
    const char *header = "{'descr': '<i4', 'fortran_order': False, 'shape': (2,), }";
    ir_text expected = make_npy(arena, 1, ir_format(arena, "%-117s\n", header), pair, sizeof pair);
    fe_chunk file;
    ck_assert_int_eq(fe_read_file(arena, npy_path, 1, &file, &error), QCC_OK);
    ck_assert_uint_eq(file.size, expected.size);
    ck_assert_mem_eq(file.data, expected.data, expected.size);
}

START_TEST(reads_back_what_it_writes)
{
    qcc_array arrays[] = {
        {"/block.0/out:0", QCC_F32, 2, {1, 2}, (float[]){1.5F, -2}},
        {"\xE5\x87\xBA\xE5\x8A\x9B", QCC_F64, 0, {0}, (double[]){0.1}},
        {"not utf-8 \xFF", QCC_I8, 1, {2}, (int8_t[]){-1, 1}},
        {"", QCC_U8, 2, {0, 3}, NULL},
        {"a\n\"b\\.npy", QCC_I64, 1, {1}, (int64_t[]){INT64_MIN}},
        {NULL, QCC_BOOL, 8, {1, 1, 1, 1, 1, 1, 1, 2}, (uint8_t[]){1, 0}},
    };
    ck_assert_int_eq(save(npz_path, arrays, (size_t)_i), QCC_OK);
    arrays[5].name = "arr_5";
    fe_arrays found;
    ck_assert_int_eq(fe_read_arrays(arena, npz_path, &found, NULL, &error), QCC_OK);
    ck_assert_int_eq(found.count, _i);
    for (int i = 0; i < found.count; i++)
        expect_array(found.items[i], arrays[i]);
}

START_TEST(a_failed_write_keeps_the_old_file)
{
    qcc_array old = pair_array("old"), twins[] = {pair_array("x"), pair_array("x")};
    ck_assert_int_eq(save(npz_path, &old, 1), QCC_OK);
    ck_assert_int_eq(save(npz_path, twins, 2), QCC_BAD_DATA);
    expect_message(npz_path, "two arrays are named 'x'");
    fe_arrays found;
    ck_assert_int_eq(fe_read_arrays(arena, npz_path, &found, NULL, &error), QCC_OK);
    ck_assert_int_eq(found.count, 1);
    expect_array(found.items[0], old);
}

START_TEST(writes_through_a_symbolic_link)
{
    qcc_array array = pair_array("x");
    load_one(pair_file(1));
    ck_assert_int_eq(symlink(npy_path, npz_path), 0);
    ck_assert_int_eq(save(npz_path, &array, 1), QCC_OK);
    fe_arrays found;
    ck_assert_int_eq(fe_read_arrays(arena, npy_path, &found, NULL, &error), QCC_OK);
    expect_array(found.items[0], array);
}

START_TEST(refuses_impossible_writes)
{
    qcc_array arrays[] = {pair_array("x"), pair_array("y")};
    ck_assert_int_eq(save(npy_path, arrays, 2), QCC_BAD_USAGE);
    expect_message(npy_path, "holds one array, but there are 2");
    ck_assert_int_eq(save(ir_format(arena, "%s/x.txt", folder), arrays, 1), QCC_BAD_USAGE);
    ck_assert_int_eq(save(ir_format(arena, "%s/no/x.npz", folder), arrays, 1), QCC_IO_ERROR);
    expect_message("no/x.npz", "cannot write");

    qcc_array defective[] = {{"x", (qcc_dtype)RT_DTYPE_COUNT, 0, {0}, pair},
                             {"x", QCC_I32, QCC_MAX_RANK + 1, {0}, pair},
                             {"x", QCC_I32, 1, {-1}, pair},
                             {"x", QCC_I32, 1, {2}, NULL}};
    for (int i = 0; i < RT_COUNT(defective); i++)
        ck_assert_int_eq(save(npz_path, &defective[i], 1), QCC_BAD_USAGE);
}

Suite *test_suite(void)
{
    TCase *tests = tcase_create("files");
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, reads_each_type_in_both_byte_orders, 0, RT_COUNT(types));
    tcase_add_loop_test(tests, reads_each_version, 1, 4);
    tcase_add_loop_test(tests, reads_other_writers_headers, 0, RT_COUNT(spellings));
    tcase_add_test(tests, reorders_fortran_arrays);
    tcase_add_test(tests, reads_scalars_and_empty_arrays);
    tcase_add_loop_test(tests, refuses_bad_arrays_alone_or_in_an_archive, 0, RT_COUNT(bad_headers));
    tcase_add_test(tests, refuses_other_files);
    tcase_add_test(tests, reads_archives);
    tcase_add_test(tests, refuses_bad_archives);
    tcase_add_test(tests, refuses_members_that_lie_about_their_size);
    tcase_add_loop_test(tests, refuses_every_truncation, 0, 2);
    tcase_add_loop_test(tests, no_damaged_byte_changes_the_values, 0, 2);
    tcase_add_test(tests, writes_the_format_exactly);
    tcase_add_loop_test(tests, reads_back_what_it_writes, 0, 7);
    tcase_add_test(tests, a_failed_write_keeps_the_old_file);
    tcase_add_test(tests, writes_through_a_symbolic_link);
    tcase_add_test(tests, refuses_impossible_writes);

    Suite *suite = suite_create("numpy");
    suite_add_tcase(suite, tests);
    return suite;
}
