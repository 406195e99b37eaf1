#include "frontend/samples/image_file.h"

#include <libexif/exif-data.h>
#include <string.h>

#define PNG_SIGNATURE "\x89PNG\r\n\x1A\n"

/* As much of that range as there is. */
static fe_chunk slice(fe_chunk bytes, size_t offset, size_t size)
{
    offset = offset < bytes.size ? offset : bytes.size;
    size_t room = bytes.size - offset;
    return (fe_chunk){(const uint8_t *)bytes.data + offset, size < room ? size : room};
}

static fe_chunk after(fe_chunk bytes, size_t offset)
{
    return slice(bytes, offset, SIZE_MAX);
}

/* Big-endian; 0 past the end. */
static size_t number_at(fe_chunk bytes, size_t offset, size_t size)
{
    fe_chunk digits = slice(bytes, offset, size);
    size_t value = 0;
    for (size_t i = 0; digits.size == size && i < size; i++)
        value = value << 8 | ((const uint8_t *)digits.data)[i];
    return value;
}

/* ---- PNG: chunks of a length, a type, the data and a checksum. ---- */

/* Gives the data of the next chunk of that type, and moves past it. */
static bool next_chunk(fe_chunk *rest, const char *type, fe_chunk *out)
{
    while (rest->size && !fe_starts_with(after(*rest, 4), "IEND")) {
        bool found = fe_starts_with(after(*rest, 4), type);
        *out = slice(*rest, 8, number_at(*rest, 0, 4));
        *rest = after(*rest, 8 + out->size + 4);
        if (found)
            return true;
    }
    return false;
}

/* Empty if there is none. */
static fe_chunk first_chunk(fe_chunk file, const char *type)
{
    fe_chunk rest = after(file, strlen(PNG_SIGNATURE)), data;
    return next_chunk(&rest, type, &data) ? data : slice(file, 0, 0);
}

fe_image_size fe_size_of_png(fe_chunk file)
{
    fe_chunk header = first_chunk(file, "IHDR");
    return (fe_image_size){number_at(header, 4, 4), number_at(header, 0, 4)};
}

fe_chunk fe_exif_of_png(fe_chunk file)
{
    return first_chunk(file, "eXIf");
}

fe_chunk fe_png_stream(ir_arena *arena, fe_chunk file)
{
    char *stream = ir_alloc(arena, file.size, 1);
    size_t size = 0;
    fe_chunk rest = after(file, strlen(PNG_SIGNATURE)), part;
    for (; next_chunk(&rest, "IDAT", &part); size += part.size)
        memcpy(stream + size, part.data, part.size);
    return (fe_chunk){stream, size};
}

/* ---- EXIF ---- */

static void release_tags(void *tags)
{
    exif_data_unref(tags);
}

int fe_orientation_in(ir_arena *arena, fe_chunk exif)
{
    /* libexif needs this prefix, which only JPEG is sure to have. */
    static const char prefix[] = "Exif\0";
    exif = slice(exif, fe_starts_with(exif, prefix) ? sizeof prefix : 0, UINT16_MAX);
    uint8_t *data = ir_alloc(arena, sizeof prefix + exif.size, 1);
    memcpy(data, prefix, sizeof prefix);
    memcpy(data + sizeof prefix, exif.data, exif.size);

    void **holder = ir_arena_defer(arena, release_tags);
    ExifData *tags = *holder = ir_require(arena, exif_data_new());
    /* The option invents tags. */
    exif_data_unset_option(tags, EXIF_DATA_OPTION_FOLLOW_SPECIFICATION);
    exif_data_load_data(tags, data, (unsigned)(sizeof prefix + exif.size));
    ExifEntry *entry = exif_content_get_entry(tags->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
    if (!entry)
        return 0;
    exif_entry_fix(entry); /* Makes a short of any other integer. */
    return entry->format == EXIF_FORMAT_SHORT && entry->size >= sizeof(ExifShort)
               ? exif_get_short(entry->data, exif_data_get_byte_order(tags))
               : 0;
}
