#include "bench.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

#define GLANCE_SECONDS 0.05   /* For the summary's time, without --bench: too short to notice. */
#define WARM_UP_SECONDS 0.1   /* Lets the caches fill and the clock speed settle. */
#define BENCH_SECONDS 1.0     /* As --help says. */
#define PATIENCE_SECONDS 10.0 /* After this long, fewer than MIN_RUNS will do. */

/* The samples must not weigh on the peak memory that is reported with them. */
enum { MIN_RUNS = 10, MAX_SAMPLES = 100000 };

double now(void)
{
    struct timespec moment;
    clock_gettime(CLOCK_MONOTONIC, &moment);
    return (double)moment.tv_sec + (double)moment.tv_nsec * 1e-9;
}

qcc_status time_run(qcc_context *context, const inputs *in, double *seconds, qcc_error *error)
{
    double start = now();
    qcc_status status = qcc_run(context, in->arrays, in->count, error);
    *seconds = now() - start;
    return status;
}

static int compare_doubles(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static double sort_for_median(double *samples, size_t count)
{
    qsort(samples, count, sizeof *samples, compare_doubles);
    return (samples[(count - 1) / 2] + samples[count / 2]) / 2;
}

timings time_few_runs(qcc_context *context, const inputs *in)
{
    double samples[5], start = now();
    size_t runs = 0;
    while (runs < COUNT(samples) && (runs == 0 || now() - start < GLANCE_SECONDS) &&
           time_run(context, in, &samples[runs], NULL) == QCC_OK)
        runs++;
    if (runs == 0)
        return (timings){0};
    double median = sort_for_median(samples, runs);
    return (timings){runs, median, samples[0]};
}

static qcc_status warm_up(qcc_context *context, const inputs *in, qcc_error *error)
{
    for (double start = now(); now() - start < WARM_UP_SECONDS;)
        TRY(qcc_run(context, in->arrays, in->count, error));
    return QCC_OK;
}

static bool is_enough(size_t runs, double elapsed)
{
    return elapsed >= (runs >= MIN_RUNS ? BENCH_SECONDS : PATIENCE_SECONDS);
}

qcc_status time_many_runs(qcc_context *context, const inputs *in, timings *out, qcc_error *error)
{
    TRY(warm_up(context, in, error));
    size_t kernels = 0, runs = 0;
    while (qcc_context_timing(context, kernels))
        kernels++;

    /* A row of samples for each kernel, and a last one for the whole run. */
    size_t capacity = MIN_RUNS + MAX_SAMPLES / (kernels + 1);
    double *samples = allocate(capacity * (kernels + 1), sizeof *samples);
    double *totals = samples + capacity * kernels, start = now();
    do {
        TRY(time_run(context, in, &totals[runs], error));
        if (qcc_context_gpu_seconds(context) > 0)
            totals[runs] = qcc_context_gpu_seconds(context);
        for (size_t k = 0; k < kernels; k++)
            samples[k * capacity + runs] = qcc_context_timing(context, k)->seconds;
        runs++;
    } while (runs < capacity && !is_enough(runs, now() - start));

    double median = sort_for_median(totals, runs);
    *out = (timings){runs, median, totals[0], kernels, allocate(kernels, sizeof *out->kernels)};
    for (size_t k = 0; k < kernels; k++) {
        out->kernels[k] = *qcc_context_timing(context, k);
        out->kernels[k].seconds = sort_for_median(samples + k * capacity, runs);
        out->kernel_seconds += out->kernels[k].seconds;
    }
    return QCC_OK;
}

double kernel_gmacs(const qcc_timing *kernel)
{
    return kernel->seconds > 0 ? (double)kernel->multiply_adds / kernel->seconds * 1e-9 : 0;
}

double kernel_gigabytes(const qcc_timing *kernel)
{
    return kernel->seconds > 0 ? (double)kernel->bytes / kernel->seconds * 1e-9 : 0;
}

double kernel_share(const timings *times, size_t kernel)
{
    return times->kernel_seconds > 0 ? times->kernels[kernel].seconds / times->kernel_seconds : 0;
}

/* 0 where there is no /proc. */
static long high_water_kb(void)
{
    static const char key[] = "VmHWM:";
    FILE *status = fopen("/proc/self/status", "re");
    if (!status)
        return 0;
    long kb = 0;
    for (char line[256]; !kb && fgets(line, sizeof line, status);) {
        if (strncmp(line, key, strlen(key)) == 0)
            kb = strtol(line + strlen(key), NULL, 10);
    }
    fclose(status);
    return kb;
}

double peak_rss_mb(void)
{
    /* getrusage is the second choice: its peak includes the parent's memory from before exec. */
    long kb = high_water_kb();
    struct rusage usage;
    if (!kb && getrusage(RUSAGE_SELF, &usage) == 0)
        kb = usage.ru_maxrss;
    return (double)kb / 1024;
}
