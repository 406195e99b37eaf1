#include "progress.h"

#include "bench.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define REDRAW_SECONDS 0.1

void clear_progress(progress *p)
{
    if (p->width > 0)
        fprintf(stderr, "\r%*s\r", p->width, "");
    p->width = 0;
}

static int show(void *user, const char *stage, int64_t done, int64_t total)
{
    progress *p = user;
    if (done == total) {
        clear_progress(p);
    } else if (done == 0 || now() - p->shown_at >= REDRAW_SECONDS) {
        p->width = fprintf(stderr, "\r%s: %" PRId64 " of %" PRId64, stage, done, total) - 1;
        p->shown_at = now();
    }
    return 0;
}

void watch_progress(progress *p, qcc_options *options)
{
    if (isatty(STDERR_FILENO))
        qcc_options_set_progress(options, show, p);
}
