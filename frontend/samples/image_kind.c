#include "frontend/samples/image_kind.h"

#include "frontend/samples/folder.h"

#include <stdio.h>

/* How a file starts; '?' stands for any byte. */
#define SIGNATURE(text) {text, sizeof(text) - 1}
static const struct {
    fe_chunk signature;
    fe_image_kind kind;
} signatures[] = {
    {SIGNATURE("\xFF\xD8\xFF"), FE_JPEG},
    {SIGNATURE("\x89PNG\r\n\x1A\n"), FE_PNG},
    {SIGNATURE("RIFF????WEBP"), FE_WEBP},
    {SIGNATURE("II*\0"), FE_TIFF},
    {SIGNATURE("MM\0*"), FE_TIFF},
    {SIGNATURE("II+\0"), FE_TIFF}, /* BigTIFF */
    {SIGNATURE("MM\0+"), FE_TIFF},
    {SIGNATURE("BM?????????????\0\0\0"), FE_BMP},
    {SIGNATURE("GIF87a"), FE_GIF},
    {SIGNATURE("GIF89a"), FE_GIF},
    {SIGNATURE("????ftypavi"), FE_UNREADABLE_IMAGE},   /* AVIF */
    {SIGNATURE("????ftyphei"), FE_UNREADABLE_IMAGE},   /* HEIC */
    {SIGNATURE("????ftypmif1"), FE_UNREADABLE_IMAGE},  /* HEIF */
    {SIGNATURE("\0\0\0\14jP  "), FE_UNREADABLE_IMAGE}, /* JPEG 2000 */
    {SIGNATURE("\0\0\0\14JXL "), FE_UNREADABLE_IMAGE}, /* JPEG XL */
};

static const char *const readable_extensions[] = {".jpg", ".jpeg", ".jpe", ".jfif", ".jif",
                                                  ".png", ".webp", ".tif", ".tiff", ".bmp",
                                                  ".dib", ".gif",  NULL};

/* Most of these files are TIFF outside, and the first picture in them is only a thumbnail. */
static const char *const raw_extensions[] = {".arw", ".cr2", ".cr3", ".dng", ".nef", ".nrw",
                                             ".orf", ".pef", ".raf", ".rw2", ".srw", NULL};

static const char *const unreadable_extensions[] = {
    ".avif", ".heic", ".heif", ".hif", ".jxl", ".jp2", ".j2k", ".jpf", ".jpx",
    ".jxr",  ".pbm",  ".pgm",  ".ppm", ".pnm", ".pam", ".pfm", ".tga", ".pcx",
    ".psd",  ".exr",  ".hdr",  ".dds", ".qoi", ".sgi", ".dcm", NULL};

static bool has_extension_among(const char *path, const char *const *extensions)
{
    while (*extensions && !fe_has_extension(path, *extensions))
        extensions++;
    return *extensions != NULL;
}

static bool matches(fe_chunk contents, fe_chunk signature)
{
    const char *found = contents.data, *expected = signature.data;
    bool same = contents.size >= signature.size;
    for (size_t i = 0; same && i < signature.size; i++)
        same = expected[i] == '?' || expected[i] == found[i];
    return same;
}

fe_image_kind fe_kind_of_image(const char *path, fe_chunk contents)
{
    if (has_extension_among(path, raw_extensions))
        return FE_UNREADABLE_IMAGE;
    for (int i = 0; i < RT_COUNT(signatures); i++)
        if (matches(contents, signatures[i].signature))
            return signatures[i].kind;
    return has_extension_among(path, unreadable_extensions) ? FE_UNREADABLE_IMAGE : FE_NO_IMAGE;
}

bool fe_is_image(const char *path)
{
    enum { LONGEST_SIGNATURE = 32 };
    if (has_extension_among(path, readable_extensions))
        return true;
    char start[LONGEST_SIGNATURE];
    size_t size = 0;
    FILE *file = fe_is_regular_file(path) ? fopen(path, "rbe") : NULL;
    if (file) {
        size = fread(start, 1, sizeof start, file);
        fclose(file);
    }
    return fe_kind_of_image(path, (fe_chunk){start, size}) != FE_NO_IMAGE;
}
