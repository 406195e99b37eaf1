/* What the readers of QIR and qconfig files share: encodings, and the escapes in quoted names. */
#ifndef QCC_IR_SUPPORT_SCAN_H
#define QCC_IR_SUPPORT_SCAN_H

#include <stdbool.h>
#include <stddef.h>

/* The size of UTF-8's byte-order mark, if the text starts with it; else 0. */
size_t ir_byte_order_mark_size(const char *text, size_t size);
/* Whether the text starts with UTF-16's mark, or with two ASCII characters in UTF-16. */
bool ir_is_utf16(const char *text, size_t size);

/* Undoes the escape of ir_put_quoted that `text` starts with, and returns its length; or 0 if
 * `text` starts with no escape. */
size_t ir_read_escape(const char *text, char *out);

#endif
