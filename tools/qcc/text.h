/* Strings for the command's messages. They last until release_memory. */
#ifndef QCC_TOOLS_QCC_TEXT_H
#define QCC_TOOLS_QCC_TEXT_H

#include "memory.h"

#include <stdbool.h>

#define PRINTF_LIKE(index) __attribute__((format(printf, index, (index) + 1)))

char *format_text(const char *format, ...) PRINTF_LIKE(1);
/* `text` with '?' for each control character, which a terminal would obey. */
const char *printable(const char *text);
/* Ignores case. */
bool has_extension(const char *path, const char *extension);

/* Names for a message: "a, b, c", and past a few, "a, b, c and 9 more". All zeros is empty. */
enum { LISTED_NAMES = 8 };
typedef struct name_list {
    const char *names[LISTED_NAMES];
    size_t count;
} name_list;

void list_add(name_list *list, const char *name);
/* "none" if it is empty. */
const char *list_text(const name_list *list);

#endif
