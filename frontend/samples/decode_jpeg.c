#include "frontend/samples/decoder.h"
#include "frontend/samples/image_file.h"

#include <setjmp.h>
#include <stdio.h> /* jpeglib.h needs it first. */

#include <jpeglib.h>
/* jerror.h needs jpeglib.h. */
#include <jerror.h>

enum { EXIF_MARKER = JPEG_APP0 + 1, CMYK_CHANNELS = 4 };

typedef struct jpeg_reader {
    struct jpeg_error_mgr errors; /* First, since libjpeg's handlers can reach nothing else. */
    jmp_buf on_error;
    struct jpeg_decompress_struct jpeg;
} jpeg_reader;

static void jump_out(j_common_ptr jpeg)
{
    longjmp(((jpeg_reader *)jpeg->err)->on_error, 1);
}

/* Most warnings are about harmless quirks. After these two, libjpeg would make up pixels. */
static void stop_if_data_is_missing(j_common_ptr jpeg, int level)
{
    if (jpeg->err->msg_code == JWRN_JPEG_EOF || jpeg->err->msg_code == JWRN_HIT_MARKER)
        jump_out(jpeg);
}

static void destroy(void *jpeg)
{
    jpeg_destroy_decompress(jpeg);
}

static int orientation_of(ir_arena *arena, jpeg_saved_marker_ptr marker)
{
    for (; marker; marker = marker->next) {
        fe_chunk data = {marker->data, marker->data_length};
        if (fe_starts_with(data, "Exif"))
            return fe_orientation_in(arena, data);
    }
    return 0;
}

/* To RGBA, in place. A JPEG file stores inks inverted: 255 is none. */
static void convert_inks(uint8_t *values, int64_t pixels)
{
    for (; pixels > 0; pixels--, values += CMYK_CHANNELS)
        for (int i = 0; i < FE_RGB; i++)
            values[i] = (uint8_t)((values[i] * values[FE_RGB] + UINT8_MAX / 2) / UINT8_MAX);
}

static void read_pixels(fe_decoder *d, j_decompress_ptr jpeg)
{
    bool has_inks = jpeg->out_color_space == JCS_CMYK;
    if (!has_inks)
        jpeg->out_color_space = d->channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_start_decompress(jpeg);
    int64_t dims[] = {jpeg->output_height, jpeg->output_width, jpeg->output_components};
    uint8_t *values = ir_tensor_new(d->arena, QCC_U8, RT_COUNT(dims), dims)->data;
    while (jpeg->output_scanline < jpeg->output_height) {
        JSAMPROW row = values + jpeg->output_scanline * dims[1] * dims[2];
        jpeg_read_scanlines(jpeg, &row, 1);
    }
    if (has_inks)
        convert_inks(values, dims[0] * dims[1]);
    d->stored = (fe_picture){dims[0], dims[1], jpeg->output_components, .values = values};
}

static qcc_status decode(fe_decoder *d, j_decompress_ptr jpeg)
{
    jpeg_create_decompress(jpeg);
    jpeg_mem_src(jpeg, d->file.data, d->file.size);
    jpeg_save_markers(jpeg, EXIF_MARKER, UINT16_MAX);
    jpeg_read_header(jpeg, TRUE);
    RT_TRY(fe_check_pixel_count(d, jpeg->image_height, jpeg->image_width));
    d->orientation = orientation_of(d->arena, jpeg->marker_list);
    read_pixels(d, jpeg);
    return QCC_OK;
}

static qcc_status explain_failure(const fe_decoder *d, jpeg_reader *r)
{
    if (r->errors.msg_code == JERR_OUT_OF_MEMORY)
        return rt_no_memory(d->error);
    RT_TRY(fe_check_pixel_count(d, r->jpeg.image_height, r->jpeg.image_width));
    char cause[JMSG_LENGTH_MAX];
    r->errors.format_message((j_common_ptr)&r->jpeg, cause);
    return fe_refuse_image(d, FE_DAMAGED_IMAGE ": %s", cause);
}

qcc_status fe_decode_jpeg(fe_decoder *d)
{
    jpeg_reader *r = IR_NEW(d->arena, jpeg_reader);
    r->jpeg.err = jpeg_std_error(&r->errors);
    r->errors.error_exit = jump_out;
    r->errors.emit_message = stop_if_data_is_missing;
    *ir_arena_defer(d->arena, destroy) = &r->jpeg;
    if (setjmp(r->on_error))
        return explain_failure(d, r);
    return decode(d, &r->jpeg);
}
