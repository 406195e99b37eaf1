#include "frontend/samples/decoder.h"
#include "frontend/samples/image_file.h"

#include <webp/demux.h>

static void delete_decoder(void *decoder)
{
    WebPAnimDecoderDelete(decoder);
}

/* Empty if there is none. */
static fe_chunk exif_of(const WebPDemuxer *chunks)
{
    WebPChunkIterator found;
    if (!WebPDemuxGetChunk(chunks, "EXIF", 1, &found))
        return (fe_chunk){"", 0};
    fe_chunk exif = {found.chunk.bytes, found.chunk.size};
    WebPDemuxReleaseChunkIterator(&found);
    return exif;
}

/* To libwebp, a still image is an animation of one frame. */
qcc_status fe_decode_webp(fe_decoder *d)
{
    int width, height, timestamp;
    if (!WebPGetInfo(d->file.data, d->file.size, &width, &height))
        return fe_refuse_image(d, FE_DAMAGED_IMAGE);
    RT_TRY(fe_check_pixel_count(d, (uint64_t)height, (uint64_t)width));
    void **holder = ir_arena_defer(d->arena, delete_decoder);
    WebPAnimDecoder *frames = *holder =
        WebPAnimDecoderNew(&(WebPData){d->file.data, d->file.size}, NULL);
    WebPAnimInfo canvas;
    uint8_t *rgba;
    if (!frames || !WebPAnimDecoderGetInfo(frames, &canvas) ||
        !WebPAnimDecoderGetNext(frames, &rgba, &timestamp))
        return fe_refuse_image(d, FE_DAMAGED_IMAGE);
    d->stored = (fe_picture){canvas.canvas_height, canvas.canvas_width, FE_RGBA, .values = rgba};
    d->orientation = fe_orientation_in(d->arena, exif_of(WebPAnimDecoderGetDemuxer(frames)));
    return QCC_OK;
}
