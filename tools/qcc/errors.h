/* Passing on and printing the command's errors, warnings and notes. */
#ifndef QCC_TOOLS_QCC_ERRORS_H
#define QCC_TOOLS_QCC_ERRORS_H

#include "qcc.h"
#include "text.h"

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

#endif
