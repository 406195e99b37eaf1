#include "runtime/error.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static void vappend(qcc_error *error, const char *format, va_list args)
{
    static const char cut[] = "...";
    if (!error)
        return;
    size_t used = strlen(error->message), room = sizeof error->message - used;
    if ((size_t)vsnprintf(error->message + used, room, format, args) >= room)
        memcpy(error->message + sizeof error->message - sizeof cut, cut, sizeof cut);
}

void rt_append(qcc_error *error, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vappend(error, format, args);
    va_end(args);
}

void rt_vreport(qcc_error *error, const char *place, const char *format, va_list args)
{
    if (!error)
        return;
    error->message[0] = '\0';
    if (place)
        rt_append(error, "%s: ", place);
    rt_append(error, "error: ");
    vappend(error, format, args);
}

void rt_report(qcc_error *error, const char *place, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    rt_vreport(error, place, format, args);
    va_end(args);
}

rt_short_text rt_fault_text(const rt_fault *fault)
{
    rt_short_text result = {""};
    const char *rest = fault->message, *hole;
    for (int i = 0; i < RT_COUNT(fault->values) && (hole = strstr(rest, "{}")); i++) {
        size_t used = strlen(result.text);
        snprintf(result.text + used, sizeof result.text - used, "%.*s%" PRId64, (int)(hole - rest),
                 rest, fault->values[i]);
        rest = hole + 2;
    }
    strncat(result.text, rest, sizeof result.text - strlen(result.text) - 1);
    return result;
}
