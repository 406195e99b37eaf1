/* Names from models and paths may be any bytes, but JSON holds only UTF-8. Jansson judges what is
 * valid. The command compiles utf8.c too, so it must need nothing else of qcc. */
#ifndef QCC_FRONTEND_JSON_UTF8_H
#define QCC_FRONTEND_JSON_UTF8_H

#include <jansson.h>

/* The bytes in the UTF-8 character that `text` starts with, or 0 if it starts with none. */
size_t fe_utf8_length(const char *text);
/* json_string, with U+FFFD for each byte that is not UTF-8. NULL if memory runs out. */
json_t *fe_json_string(const char *text);

#endif
