/* Errors, memory and text for the qcc command, which sees only the library's public side. */
#ifndef QCC_TOOLS_QCC_SUPPORT_H
#define QCC_TOOLS_QCC_SUPPORT_H

#include "qcc.h"

#include <stdbool.h>

#define PRINTF_LIKE(index) __attribute__((format(printf, index, (index) + 1)))
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

#define TRY(call)                  \
    do {                           \
        qcc_status tried = (call); \
        if (tried != QCC_OK)       \
            return tried;          \
    } while (0)

/* Each writes a line to standard error: "place: error: text", and so on. */
void print_error(const char *place, const char *format, ...) PRINTF_LIKE(2);
void print_warning(const char *place, const char *format, ...) PRINTF_LIKE(2);
void print_note(const char *place, const char *format, ...) PRINTF_LIKE(2);
#define fail(status, place, ...) (print_error(place, __VA_ARGS__), (status))
#define fail_usage(...) fail(QCC_BAD_USAGE, "qcc", __VA_ARGS__)

/* Prints the library's message, unless `status` is QCC_OK. One that names no place gets `place`. */
qcc_status check_library(qcc_status status, const qcc_error *error, const char *place);

/* Returns `memory`, or ends the process if it is NULL. */
void *require(void *memory);
/* Zeroed memory. It lasts until release_memory, as do the strings below. */
void *allocate(size_t count, size_t size);
void release_memory(void);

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

/* Finds items by name. Add them all, sort, and then look up. */
typedef struct named_item {
    const char *name;
    void *item;
    size_t position;
} named_item;

typedef struct name_index {
    named_item *items; /* Room for all that will be added. */
    size_t count;
} name_index;

void index_add(name_index *index, const char *name, void *item);
void index_sort(name_index *index);
/* The item that was added `nth` under `name`, counting from 0; or NULL. */
void *index_find(const name_index *index, const char *name, size_t nth);

#endif
