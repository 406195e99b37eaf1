/* Reporting failure: a status travels up, and the message is written once, where it happened. */
#ifndef QCC_RUNTIME_ERROR_H
#define QCC_RUNTIME_ERROR_H

#include "runtime/qcc_base.h"

#include <stdarg.h>

#define RT_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define RT_COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

#define RT_TRY(call)                   \
    do {                               \
        qcc_status rt_status = (call); \
        if (rt_status != QCC_OK)       \
            return rt_status;          \
    } while (0)

/* Writes "place: error: text", or "error: text" if `place` is NULL. `error` may be NULL. */
void rt_report(qcc_error *error, const char *place, const char *format, ...) RT_PRINTF(3);
void rt_vreport(qcc_error *error, const char *place, const char *format, va_list args);
/* Adds to the message, as far as it has room. */
void rt_append(qcc_error *error, const char *format, ...) RT_PRINTF(2);

/* rt_report, with `status` as its value. A macro, so that static analysis sees the value. */
#define rt_fail(error, status, place, ...) (rt_report(error, place, __VA_ARGS__), (status))
#define rt_no_memory(error) rt_fail(error, QCC_NO_MEMORY, NULL, "out of memory")

/* A check that failed while a model ran. */
typedef struct rt_fault {
    const char *message;
    int64_t values[2]; /* The numbers for the first two "{}" in the message. */
} rt_fault;

#define RT_VAST_MESSAGE "these inputs need over 1 TiB of memory"
#define RT_BAD_SIZE_MESSAGE "expected a size or a count from 0 to {}, found {}"
#define RT_BAD_INDEX_MESSAGE "index {} is out of range for an axis of size {}"

typedef struct rt_short_text {
    char text[256];
} rt_short_text;
rt_short_text rt_fault_text(const rt_fault *fault);

#endif
