#include "frontend/samples/image_file.h"
#include "frontend/samples/samples.h"
#include "tests/frontend/numpy_files.h"
#include "tests/support/scratch.h"

#include <math.h>
#include <stb_image_write.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static const float counting[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
static fe_samples *samples;
static const qcc_array *inputs;
static const char *source;

static ir_text npy(const char *type, const char *shape, const void *data, size_t size)
{
    const char *header = ir_format(
        test_ctx->arena, "{'descr': '%s', 'fortran_order': False, 'shape': (%s)}", type, shape);
    return make_npy(test_ctx->arena, 1, header, data, size);
}

/* The first `count` numbers from 0. */
static ir_text floats(const char *shape, size_t count)
{
    return npy("<f4", shape, counting, count * sizeof(float));
}

static void save(const char *path, ir_text file)
{
    test_write(path, file.data, file.size);
}

#define ZIP(...) \
    make_zip(test_ctx->arena, (member[]){__VA_ARGS__}, RT_COUNT(((member[]){__VA_ARGS__})))

static qcc_status read_sample(int64_t index)
{
    return fe_read_sample(samples, index, &inputs, &source);
}

/* Opens the data for a method with these parameters, and reads all of it. */
static qcc_status load_with(const char *params, const char *path, fe_sample_options options)
{
    ir_module *module = test_parse(ir_format(
        test_ctx->arena, "module @m { method @forward(%%self, %s) {\n return %%x\n } }", params));
    RT_TRY(fe_open_samples(test_ctx->arena, path, module->methods.items[0], &options, &samples));
    for (int64_t i = 0; i < fe_sample_count(samples); i++)
        RT_TRY(read_sample(i));
    return QCC_OK;
}

static qcc_status load(const char *params, const char *path)
{
    return load_with(params, path, (fe_sample_options){0});
}

/* Such as "f32[1, 2] 0 1". */
static const char *show(int64_t sample, int input)
{
    ASSERT_OK(read_sample(sample));
    const qcc_array *array = &inputs[input];
    rt_tensor view = {array->dtype, .data = (void *)array->data};
    ir_text text = {test_ctx->arena};
    ir_puts(&text, rt_describe_shape(array->dtype, array->rank, array->shape).text);
    for (int64_t i = 0; i < rt_element_count(array->rank, array->shape); i++)
        ir_printf(&text, " %.4g", rt_get_real(&view, i));
    return ir_string(&text);
}

static const struct {
    const char *input, *shape;
    size_t size;
    int64_t count;
    const char *last;
} stacks[] = {
    {"f32[batch, 2]", "3, 2", 6, 3, "f32[1, 2] 4 5"},
    {"f32[batch, 2]", "3, 2, 2", 12, 3, "f32[2, 2] 8 9 10 11"},
    {"f32[batch, 2]", "2,", 2, 1, "f32[1, 2] 0 1"},
    {"f32[1, 2]", "3, 2", 6, 3, "f32[1, 2] 4 5"},
    {"f32[1, 2]", "3, 1, 2", 6, 3, "f32[1, 2] 4 5"},
    {"f32[2, 2]", "4, 2", 8, 2, "f32[2, 2] 4 5 6 7"},
    {"f32[3, 2]", "5, 2", 10, 2, "f32[3, 2] 6 7 8 9 6 7"},
    {"f32[2, 2]", "2,", 2, 1, "f32[2, 2] 0 1 0 1"},
    {"f32[4]", "3, 4", 12, 3, "f32[4] 8 9 10 11"},
    {"f32[batch, length]", "2, 3", 6, 2, "f32[1, 3] 3 4 5"},
    {"f32[]", "3,", 3, 3, "f32[] 2"},
};

START_TEST(arrays_divide_into_samples)
{
    ir_text array = floats(stacks[_i].shape, stacks[_i].size);
    save("0", array);
    save("1", ZIP({"labels.npy", npy("|O", "1,", "?", 1)}, {"x.npy", array}));
    save("2", ZIP({"arr_0.npy", array, .deflated = true}));
    for (char path[] = "0"; *path <= '2'; ++*path) {
        ASSERT_OK(load(ir_format(test_ctx->arena, "%%x: %s", stacks[_i].input), path));
        ck_assert_int_eq(fe_sample_count(samples), stacks[_i].count);
        ck_assert_str_eq(show(stacks[_i].count - 1, 0), stacks[_i].last);
        ck_assert_str_eq(source, path);
        ck_assert_str_eq(inputs->name, "x");
    }
}

START_TEST(inputs_convert_and_read_in_any_order)
{
    save("d.npz",
         ZIP({"ids.npy", npy("<i2", "3,", (int16_t[]){7, -8, 9}, 6), .deflated = true},
             {"x.npy", npy("<f8", "3,", (double[]){0.5, -INFINITY, 2}, 24)},
             {"past.npy", floats("3, 0", 0)}, {"gain.npy", npy("<i4", "", (int32_t[]){5}, 4)}));
    ASSERT_OK(load("%x: f32[n], %ids: i64[n], %past: f32[n, p], %gain: f32[]", "d.npz"));
    ck_assert_str_eq(show(1, 0), "f32[1] -inf");
    ck_assert_str_eq(show(1, 1), "i64[1] -8");
    ck_assert_str_eq(show(0, 1), "i64[1] 7");
    ck_assert_str_eq(show(2, 2), "f32[1, 0]");
    ck_assert_str_eq(show(2, 3), "f32[] 5");
}

START_TEST(fortran_order_gives_the_same_samples)
{
    save("d.npy",
         make_npy(test_ctx->arena, 1, "{'descr': '<f4', 'fortran_order': True, 'shape': (3, 2)}",
                  counting, 24));
    ASSERT_OK(load("%x: f32[n, 2]", "d.npy"));
    ck_assert_str_eq(show(1, 0), "f32[1, 2] 1 4");
}

START_TEST(folders_are_sorted_and_strays_skipped)
{
    ck_assert(mkdir("d", 0700) == 0 && mkdir("d/b", 0700) == 0 && mkdir("d/.git", 0700) == 0);
    ck_assert_int_eq(symlink("..", "d/b/loop"), 0);
    save("d/c.NPY", floats("4,", 4));
    save("d/b/1.npz", ZIP({"x.npy", floats("2, 3", 6)}));
    save("d/a.npy", floats("1, 2", 2));
    const char *strays[] = {"d/notes.txt", "d/._a.npy", "d/.git/a.npy", "d/plot.png"};
    for (int i = 0; i < RT_COUNT(strays); i++)
        test_write(strays[i], "?", 1);

    ASSERT_OK(load("%x: f32[batch, length]", "d/"));
    ck_assert_int_eq(fe_sample_count(samples), 4);
    ck_assert_str_eq(show(3, 0), "f32[1, 4] 0 1 2 3");
    ck_assert_str_eq(show(0, 0), "f32[1, 2] 0 1");
    ck_assert_str_eq(show(2, 0), "f32[1, 3] 3 4 5");
    ck_assert_str_eq(source, "d/b/1.npz");
    ASSERT_OK(load("%x: f32[frames, bins]", "d"));
    ck_assert_str_eq(show(1, 0), "f32[2, 3] 0 1 2 3 4 5");
}

#define ASSERT_REFUSED(params, file, text)                                \
    do {                                                                  \
        save("d", file);                                                  \
        ASSERT_FAILS(load(params, "d"), QCC_BAD_DATA, "d: error: " text); \
    } while (0)

START_TEST(bad_shapes_and_names_are_refused)
{
    ASSERT_REFUSED("%x: f32[n, 2]", floats("2, 3", 6),
                   "input 'x': expected samples for f32[n, 2], stacked on axis 0, found f32[2, 3]");
    ASSERT_REFUSED("%x: f32[n, 2]", floats("1, 1, 1, 2", 2), "input 'x': expected samples");
    ASSERT_REFUSED("%x: f32[4]", floats("3,", 3), "input 'x': expected samples");
    ASSERT_REFUSED("%x: i64[n]", floats("3,", 3), "input 'x': expected samples for i64[n]");
    ASSERT_REFUSED("%x: f32[n, 2]", floats("0, 2", 0), "input 'x': expected at least one sample");
    ASSERT_REFUSED("%x: f32[n, m]", floats("9, 0", 0), "input 'x': the samples are empty");
    ASSERT_REFUSED("%x: f32[n]", ZIP({"y.npy", floats("1,", 1)}),
                   "input 'x': expected an array of this name, found 'y'");
    ASSERT_REFUSED("%x: f32[n], %y: f32[n]", floats("1,", 1), "input 'y': a .npy file holds one");
    ASSERT_REFUSED("%x: f32[n], %y: f32[n]",
                   ZIP({"x.npy", floats("3,", 3)}, {"y.npy", floats("2,", 2)}),
                   "input 'y': expected as many samples as 'x' has, 3, found 2");
}

START_TEST(bad_values_and_files_are_refused)
{
    ASSERT_REFUSED("%x: f32[n]", npy("<f4", "2,", (float[]){1, NAN}, 8),
                   "input 'x': element 0 of sample 1 is NaN");
    ck_assert_str_eq(show(0, 0), "f32[1] 1");
    ASSERT_REFUSED("%x: f32[n]", npy("<f8", "1,", (double[]){1e300}, 8),
                   "input 'x': element 0 of sample 0 is too large");
    ASSERT_REFUSED("%x: u8[n]", npy("<i4", "1,", (int32_t[]){256}, 4),
                   "input 'x': element 0 of sample 0 is 256, which u8 cannot hold");
    ASSERT_REFUSED("%x: f32[n]", floats("3,", 2),
                   "truncated: expected 12 bytes of data, found 8 (for input 'x')");
    ir_text archive = ZIP({"x.npy", floats("3,", 3)});
    *(char *)memmem(archive.data, archive.size, counting, 12) ^= 1;
    ASSERT_REFUSED("%x: f32[n]", archive, "array 'x': cannot be read: CRC");
    ASSERT_FAILS(load("%x: f32[n]", "none"), QCC_IO_ERROR, "none: error: cannot read");
    ASSERT_FAILS(load("%x: f32[n]", "."), QCC_BAD_DATA, "input 'x': the folder has no");
}

static void save_png(const char *path, int height, int width, int channels, const uint8_t *values)
{
    ck_assert(stbi_write_png(path, width, height, channels, values, 0));
}

static fe_sample_options normalized(const char *preset)
{
    return (fe_sample_options){.normalization.preset = fe_find_normalization(preset)};
}

START_TEST(images_take_the_form_of_the_input)
{
    save_png("a.PNG", 1, 2, 4, (uint8_t[]){255, 0, 51, 9, 0, 102, 255, 255});
    ASSERT_OK(load("%x: u8[n, h, w, 3]", "."));
    ck_assert_str_eq(show(0, 0), "u8[1, 1, 2, 3] 255 0 51 0 102 255");
    ASSERT_OK(load("%x: u8[2, 3, h, w]", "a.PNG"));
    ck_assert_str_eq(show(0, 0), "u8[2, 3, 1, 2] 255 0 0 102 51 255 255 0 0 102 51 255");
    ASSERT_FAILS(load("%x: f32[3, h, w]", "."), QCC_BAD_USAGE, "cannot tell how the model wants");
    ASSERT_OK(load_with("%x: f32[3, h, w]", ".", normalized("imagenet")));
    ck_assert_str_eq(show(0, 0), "f32[3, 1, 2] 2.249 -2.118 -2.036 -0.25 -0.9156 2.64");
    fe_normalization_options own = {
        .parts = {{1, 1, 1}, {1, 2, 4}}, .has_mean = true, .has_std = true};
    ASSERT_OK(load_with("%x: f32[n, 3, h, w]", ".", (fe_sample_options){.normalization = own}));
    ck_assert_str_eq(show(0, 0), "f32[1, 3, 1, 2] 0 -1 -0.5 -0.3 -0.2 0");

    save_png("a.PNG", 1, 2, 1, (uint8_t[]){51, 255});
    ASSERT_OK(load_with("%x: f32[n, 1, h, w]", ".", normalized("0..1")));
    ck_assert_str_eq(show(0, 0), "f32[1, 1, 1, 2] 0.2 1");
    ASSERT_OK(load("%x: u8[n, h, w, 3]", "."));
    ck_assert_str_eq(show(0, 0), "u8[1, 1, 2, 3] 51 51 51 255 255 255");
}

START_TEST(sixteen_bits_are_kept)
{
    /* One grey pixel of 100, in a stored deflate block. stb reads no checksums. */
    static const char png[] = "\x89PNG\r\n\x1A\n\0\0\0\15IHDR\0\0\0\1\0\0\0\1\20\0\0\0\0...."
                              "\0\0\0\16IDAT\x78\1\1\3\0\xFC\xFF\0\0\x64........\0\0\0\0IEND....";
    test_write("a.png", png, sizeof png - 1);
    ASSERT_OK(load_with("%x: f32[n, 1, h, w]", ".", normalized("0..1")));
    ck_assert_str_eq(show(0, 0), "f32[1, 1, 1, 1] 0.001526");
}

START_TEST(images_are_filtered_and_cropped)
{
    save_png("a.png", 1, 4, 1, (uint8_t[]){0, 70, 140, 210});
    ASSERT_OK(load("%x: u8[n, 1, 1, 2]", "."));
    ck_assert_str_eq(show(0, 0), "u8[1, 1, 1, 2] 70 140");
    /* Halving weighs four pixels 1:3:3:1, less what lies outside. */
    save_png("a.png", 2, 4, 1, (uint8_t[]){0, 70, 140, 210, 0, 70, 140, 210});
    ASSERT_OK(load_with("%x: u8[n, 1, h, w]", ".", (fe_sample_options){1, 2}));
    ck_assert_str_eq(show(0, 0), "u8[1, 1, 1, 2] 50 160");
    save_png("a.png", 1, 2, 1, (uint8_t[]){0, 100});
    ASSERT_OK(load("%x: u8[n, 1, 2, w]", "."));
    ck_assert_str_eq(show(0, 0), "u8[1, 1, 2, 4] 0 25 75 100 0 25 75 100");
}

START_TEST(bad_images_are_refused)
{
    const char *rgb = "%x: u8[n, 3, 8, 8]";
    uint8_t noise[32 * 32];
    for (int i = 0; i < RT_COUNT(noise); i++)
        noise[i] = (uint8_t)(i * i);
    ck_assert(stbi_write_jpg("a.jpeg", 32, 32, 1, noise, 90));
    ASSERT_OK(load(rgb, "."));
    ASSERT_FAILS(load("%x: f32[n, 64]", "."), QCC_BAD_DATA,
                 "a.jpeg: error: input 'x': expected samples for f32[n, 64], found an image");
    ASSERT_FAILS(load_with(rgb, ".", (fe_sample_options){9, 9}), QCC_BAD_DATA, "size");
    ASSERT_FAILS(load_with(rgb, ".", normalized("clip")), QCC_BAD_DATA,
                 "bytes cannot be normalized");

    struct stat info;
    ck_assert(stat("a.jpeg", &info) == 0 && truncate("a.jpeg", info.st_size - 100) == 0);
    ASSERT_FAILS(load(rgb, "."), QCC_BAD_DATA, "a.jpeg: error: the image is truncated");
    test_write("a.jpeg", "<html>", 6);
    ASSERT_FAILS(load(rgb, "."), QCC_BAD_DATA, "found another format (for input 'x')");
}

/* Orientation 6. A sanitizer sees any read outside a copy. */
static const char turned[] = "\x89PNG\r\n\x1A\n\0\0\0\1IDAT.....\0\0\0\26eXIf"
                             "MM\0*\0\0\0\10\0\1\1\22\0\3\0\0\0\1\0\6\0\0";

static int orientation_of(fe_chunk png)
{
    return fe_orientation_in(test_ctx->arena, fe_exif_of_png(png));
}

START_TEST(damaged_exif_data_turns_nothing)
{
    size_t size = sizeof turned - 1;
    for (size_t kept = 1; kept <= size; kept++) {
        uint8_t *copy = memcpy(malloc(kept), turned, kept);
        ck_assert_int_eq(orientation_of((fe_chunk){copy, kept}), kept == size ? 6 : 0);
        free(copy);
    }
    for (size_t at = 0; at < size; at++) {
        uint8_t *copy = memcpy(malloc(size), turned, size);
        copy[at] ^= 0xF0;
        int code = orientation_of((fe_chunk){copy, size});
        ck_assert(code == 0 || code == 6 || code > 8);
        free(copy);
    }
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("samples");
    TCase *tests = test_scratch_case(suite, "samples");
    tcase_add_loop_test(tests, arrays_divide_into_samples, 0, RT_COUNT(stacks));
    tcase_add_test(tests, inputs_convert_and_read_in_any_order);
    tcase_add_test(tests, fortran_order_gives_the_same_samples);
    tcase_add_test(tests, folders_are_sorted_and_strays_skipped);
    tcase_add_test(tests, bad_shapes_and_names_are_refused);
    tcase_add_test(tests, bad_values_and_files_are_refused);
    tcase_add_test(tests, images_take_the_form_of_the_input);
    tcase_add_test(tests, sixteen_bits_are_kept);
    tcase_add_test(tests, images_are_filtered_and_cropped);
    tcase_add_test(tests, bad_images_are_refused);
    tcase_add_test(tests, damaged_exif_data_turns_nothing);
    return suite;
}
