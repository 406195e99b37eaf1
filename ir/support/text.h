/* Building text in an arena, and spelling names and numbers as QIR does in any locale. */
#ifndef QCC_IR_SUPPORT_TEXT_H
#define QCC_IR_SUPPORT_TEXT_H

#include "ir/support/arena.h"

/* Start one as `(ir_text){arena}`. */
typedef struct ir_text {
    ir_arena *arena;
    char *data;
    size_t size, capacity;
} ir_text;

void ir_write(ir_text *text, const void *bytes, size_t size);
void ir_puts(ir_text *text, const char *string);
void ir_printf(ir_text *text, const char *format, ...) RT_PRINTF(2);
/* The text so far, NUL-terminated. */
const char *ir_string(const ir_text *text);

/* Whether `c` may stand in an unquoted name: a letter, digit, '_', '.' or any non-ASCII byte. */
bool ir_is_name_char(char c);
/* In double quotes, with \", \\ and \xHH for control characters. */
void ir_put_quoted(ir_text *text, const char *string);
/* Quoted only if it has to be. */
void ir_put_name(ir_text *text, const char *name);
/* The shortest digits that read back exactly, with a point or an exponent; or inf, -inf, nan. */
void ir_put_float(ir_text *text, float value);
void ir_put_double(ir_text *text, double value);
/* strtof and strtod, with a decimal point whatever the locale. */
float ir_read_float(const char *string, char **end);
double ir_read_double(const char *string, char **end);

#endif
