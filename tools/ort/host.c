#include "tools/ort/host.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

const OrtApi *ort;
long ep_host_version;

OrtStatus *ep_fail(OrtErrorCode code, const char *format, ...)
{
    qcc_error text;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text.message, sizeof text.message, format, arguments);
    va_end(arguments);
    return ort->CreateStatus(code, text.message);
}

OrtStatus *ep_status(qcc_status status, const qcc_error *error)
{
    bool is_callers_fault = status == QCC_BAD_USAGE || status == QCC_BAD_DATA;
    if (status == QCC_OK)
        return NULL;
    return ep_fail(is_callers_fault ? ORT_INVALID_ARGUMENT : ORT_EP_FAIL, "qcc: %s",
                   error->message);
}

void ep_log(const OrtLogger *logger, OrtLoggingLevel level, const char *format, ...)
{
    qcc_error text;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text.message, sizeof text.message, format, arguments);
    va_end(arguments);
    ort->ReleaseStatus(ort->Logger_LogMessage(logger, level, text.message, "qcc", 0, EP_NAME));
}

typedef struct ep_allocation {
    struct ep_allocation *previous;
    max_align_t contents[];
} allocation;

OrtStatus *ep_allocate(ep_scratch *scratch, size_t count, size_t size, void *out)
{
    allocation *a = calloc(1, sizeof *a + count * size);
    if (!a)
        return ep_fail(ORT_FAIL, "qcc: out of memory");
    a->previous = scratch->last;
    scratch->last = a;
    *(void **)out = a->contents;
    return NULL;
}

void ep_free_scratch(ep_scratch *scratch)
{
    for (allocation *a = scratch->last, *previous; a; a = previous) {
        previous = a->previous;
        free(a);
    }
    scratch->last = NULL;
}
