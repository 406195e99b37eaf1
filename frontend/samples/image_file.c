#include "frontend/samples/image_file.h"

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

/* 0 past the end. */
static size_t number_at(fe_chunk bytes, size_t offset, size_t size, bool big_endian)
{
    fe_chunk digits = slice(bytes, offset, size);
    size_t value = 0;
    for (size_t i = 0; digits.size == size && i < size; i++)
        value = value << 8 | ((const uint8_t *)digits.data)[big_endian ? i : size - 1 - i];
    return value;
}

/* ---- PNG: chunks of a length, a type, the data and a checksum. ---- */

bool fe_is_png(fe_chunk file)
{
    return fe_starts_with(file, PNG_SIGNATURE);
}

/* Gives the data of the next chunk of that type, and moves past it. */
static bool next_chunk(fe_chunk *rest, const char *type, fe_chunk *out)
{
    while (rest->size && !fe_starts_with(after(*rest, 4), "IEND")) {
        bool found = fe_starts_with(after(*rest, 4), type);
        *out = slice(*rest, 8, number_at(*rest, 0, 4, true));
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
    return (fe_image_size){number_at(header, 4, 4, true), number_at(header, 0, 4, true)};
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

/* ---- JPEG: segments of 0xFF, a marker, a length that counts itself, and the data. ---- */

bool fe_is_jpeg(fe_chunk file)
{
    return fe_starts_with(file, "\xFF\xD8\xFF");
}

enum { APPLICATION_1 = 0xE1, START_OF_SCAN = 0xDA, PADDING = 0xFF };

/* Gives the marker and data of the next segment before the pixels, and moves past it. */
static bool next_segment(fe_chunk *rest, size_t *marker, fe_chunk *out)
{
    size_t length = number_at(*rest, 2, 2, true);
    *marker = number_at(*rest, 1, 1, true);
    if (!fe_starts_with(*rest, "\xFF") || *marker == START_OF_SCAN)
        return false;
    *out = after(slice(*rest, 2, length), 2);
    *rest = after(*rest, *marker == PADDING ? 1 : 2 + length);
    return true;
}

static fe_chunk exif_of_jpeg(fe_chunk file)
{
    size_t marker;
    for (fe_chunk rest = after(file, 2), data; next_segment(&rest, &marker, &data);)
        if (marker == APPLICATION_1 && fe_starts_with(data, "Exif"))
            return after(data, 6);
    return slice(file, 0, 0);
}

bool fe_jpeg_has_end(fe_chunk file)
{
    size_t marker;
    fe_chunk rest = after(file, 2), data;
    while (next_segment(&rest, &marker, &data)) /* A thumbnail in one has an end of its own. */
        continue;
    return memmem(rest.data, rest.size, "\xFF\xD9", 2) != NULL;
}

/* ---- EXIF: a TIFF header, which leads to entries of a tag, a type, a count and a value. ---- */

static size_t orientation_code(fe_chunk exif)
{
    enum { ENTRY_SIZE = 12, ORIENTATION = 0x112, LONG = 4 };
    bool big_endian = fe_starts_with(exif, "MM");
    fe_chunk directory = after(exif, number_at(exif, 4, 4, big_endian));
    size_t count = number_at(directory, 0, 2, big_endian);
    for (size_t i = 0; i < count; i++) {
        fe_chunk entry = slice(directory, 2 + i * ENTRY_SIZE, ENTRY_SIZE);
        if (number_at(entry, 0, 2, big_endian) == ORIENTATION)
            return number_at(entry, 8, number_at(entry, 2, 2, big_endian) == LONG ? 4 : 2,
                             big_endian);
    }
    return 0;
}

fe_orientation fe_orientation_of(fe_chunk file)
{
    static const fe_orientation by_code[] = {
        [2] = {.flip_columns = true},
        [3] = {.flip_rows = true, .flip_columns = true},
        [4] = {.flip_rows = true},
        [5] = {.transpose = true},
        [6] = {.flip_rows = true, .transpose = true},
        [7] = {.flip_rows = true, .flip_columns = true, .transpose = true},
        [8] = {.flip_columns = true, .transpose = true},
    };
    size_t code =
        orientation_code(fe_is_png(file) ? first_chunk(file, "eXIf") : exif_of_jpeg(file));
    return by_code[code < RT_COUNT(by_code) ? code : 0];
}
