#include "errors.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void print_message(const char *place, const char *kind, const char *format, va_list args)
{
    fprintf(stderr, "%s: %s: ", place, kind);
    vfprintf(stderr, format, args);
    fputc('\n', stderr);
}

void print_error(const char *place, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    print_message(place, "error", format, args);
    va_end(args);
}

void print_warning(const char *place, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    print_message(place, "warning", format, args);
    va_end(args);
}

void print_note(const char *place, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    print_message(place, "note", format, args);
    va_end(args);
}

qcc_status check_library(qcc_status status, const qcc_error *error, const char *place)
{
    static const char placeless[] = "error: ";
    if (status == QCC_OK)
        return status;
    if (strncmp(error->message, placeless, strlen(placeless)) == 0)
        fprintf(stderr, "%s: ", place);
    /* The message quotes names from the model. Of control characters, only newlines and tabs may
     * pass. */
    for (const char *rest = error->message; *rest;) {
        int length = (int)strcspn(rest, "\n\t");
        fprintf(stderr, "%s%.1s", printable(format_text("%.*s", length, rest)), rest + length);
        rest += length + (rest[length] != '\0');
    }
    fputc('\n', stderr);
    return status;
}
