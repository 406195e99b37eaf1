/* Measuring time and memory. */
#ifndef QCC_TOOLS_QCC_BENCH_H
#define QCC_TOOLS_QCC_BENCH_H

#include "inputs.h"

/* All times are in seconds. */
typedef struct timings {
    size_t runs;
    double median, min;
    size_t kernel_count;   /* 0 unless the context profiles. */
    qcc_timing *kernels;   /* With each one's median time. */
    double kernel_seconds; /* The sum of the kernels' times. */
} timings;

/* Seconds since some fixed moment. */
double now(void);

qcc_status time_run(qcc_context *context, const inputs *in, double *seconds, qcc_error *error);
/* A glance, for a context that has run before: as many of a few runs as are quick and succeed. */
timings time_few_runs(qcc_context *context, const inputs *in);
/* Warms up a context that has run before, then times runs for about a second. */
qcc_status time_many_runs(qcc_context *context, const inputs *in, timings *out, qcc_error *error);

/* In billions of multiply-adds a second; 0 if the kernel does none or took no measurable time. */
double kernel_gmacs(const qcc_timing *kernel);
/* In gigabytes a second; 0 if the kernel took no measurable time. */
double kernel_gigabytes(const qcc_timing *kernel);
/* The fraction of all kernels' time. */
double kernel_share(const timings *times, size_t kernel);

/* The most memory that this process has had resident, in MiB. */
double peak_rss_mb(void);

#endif
