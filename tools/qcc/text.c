#include "text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

char *format_text(const char *format, ...)
{
    char *text;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    return keep(length < 0 ? NULL : text);
}

const char *printable(const char *text)
{
    char *copy = format_text("%s", text);
    for (char *c = copy; *c; c++) {
        if ((unsigned char)*c < ' ' || *c == '\x7f')
            *c = '?';
        else if (*c == '\xC2' && ((unsigned char)c[1] & 0xE0) == 0x80) /* U+0080 to U+009F */
            c[0] = c[1] = '?';
    }
    return copy;
}

bool has_extension(const char *path, const char *extension)
{
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, extension) == 0;
}

void list_add(name_list *list, const char *name)
{
    if (list->count < LISTED_NAMES)
        list->names[list->count] = name;
    list->count++;
}

const char *list_text(const name_list *list)
{
    const char *text = list->count ? list->names[0] : "none";
    for (size_t i = 1; i < list->count && i < LISTED_NAMES; i++)
        text = format_text("%s, %s", text, list->names[i]);
    if (list->count > LISTED_NAMES)
        text = format_text("%s and %zu more", text, list->count - LISTED_NAMES);
    return printable(text);
}
