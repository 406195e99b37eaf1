#include "ir/support/text.h"

#include "ir/support/c_locale.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Returns room for `size` more bytes and a terminator. */
static char *extend(ir_text *text, size_t size)
{
    if (text->size + size >= text->capacity) {
        size_t capacity = 2 * (text->size + size) + 32;
        char *data = ir_alloc(text->arena, capacity, 1);
        text->data = memcpy(data, ir_string(text), text->size);
        text->capacity = capacity;
    }
    text->size += size;
    text->data[text->size] = '\0';
    return text->data + text->size - size;
}

void ir_write(ir_text *text, const void *bytes, size_t size)
{
    if (size)
        memcpy(extend(text, size), bytes, size);
}

void ir_puts(ir_text *text, const char *string)
{
    ir_write(text, string, strlen(string));
}

void ir_printf(ir_text *text, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, args);
    va_end(args);
    char *room = extend(text, size);
    va_start(args, format);
    vsnprintf(room, size + 1, format, args);
    va_end(args);
}

const char *ir_string(const ir_text *text)
{
    return text->size ? text->data : "";
}

bool ir_is_name_char(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
           c == '.' || (unsigned char)c >= 0x80;
}

void ir_put_quoted(ir_text *text, const char *string)
{
    ir_puts(text, "\"");
    for (const unsigned char *c = (const unsigned char *)string; *c; c++) {
        if (*c == '"' || *c == '\\')
            ir_printf(text, "\\%c", *c);
        else if (*c < ' ' || *c == 0x7F)
            ir_printf(text, "\\x%02X", *c);
        else
            ir_write(text, c, 1);
    }
    ir_puts(text, "\"");
}

void ir_put_name(ir_text *text, const char *name)
{
    const char *end = name;
    while (ir_is_name_char(*end))
        end++;
    if (*end || end == name)
        ir_put_quoted(text, name);
    else
        ir_puts(text, name);
}

static void put_real(ir_text *text, double value, bool is_f32)
{
    if (!isfinite(value)) {
        ir_puts(text, isnan(value) ? "nan" : value < 0 ? "-inf" : "inf");
        return;
    }
    char digits[32];
    locale_t previous = ir_enter_c_locale();
    for (int precision = is_f32 ? FLT_DIG : DBL_DIG; precision <= DBL_DECIMAL_DIG; precision++) {
        snprintf(digits, sizeof digits, "%.*g", precision, value);
        if ((is_f32 ? strtof(digits, NULL) : strtod(digits, NULL)) == value)
            break;
    }
    ir_leave_c_locale(previous);
    ir_printf(text, "%s%s", digits, strpbrk(digits, ".e") ? "" : ".0");
}

void ir_put_float(ir_text *text, float value)
{
    put_real(text, value, true);
}

void ir_put_double(ir_text *text, double value)
{
    put_real(text, value, false);
}

float ir_read_float(const char *string, char **end)
{
    locale_t previous = ir_enter_c_locale();
    float value = strtof(string, end);
    ir_leave_c_locale(previous);
    return value;
}

double ir_read_double(const char *string, char **end)
{
    locale_t previous = ir_enter_c_locale();
    double value = strtod(string, end);
    ir_leave_c_locale(previous);
    return value;
}
