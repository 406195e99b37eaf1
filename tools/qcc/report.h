/* What the command found out, and the two ways of printing it. */
#ifndef QCC_TOOLS_QCC_REPORT_H
#define QCC_TOOLS_QCC_REPORT_H

#include "bench.h"

/* An output's `data` holds at most this many of its first elements. */
enum { PREVIEW_LENGTH = 6 };

typedef struct run_report {
    const arguments *args;
    const qcc_program *program;
    qcc_quantization quantization;
    int threads;
    const inputs *in;
    qcc_array *outputs; /* Of the first run. */
    size_t output_count;
    double compile_seconds; /* Loading and quantizing included. */
    double first_run_seconds;
    timings warm;         /* Has no runs if only the first was made. */
    double peak_rss_mb;   /* Before accuracy was measured. */
    const char *accuracy; /* From measure_program. */
} run_report;

typedef struct written_file {
    const char *path;
    int64_t bytes;
} written_file;

/* The outcome of -o. */
typedef struct save_report {
    const arguments *args;
    written_file files[2];
    size_t file_count;
    qcc_quantization quantization;
    const char *accuracy; /* From measure_model. */
} save_report;

/* The names of the nodes that run on the host. */
name_list host_nodes(const qcc_program *program);

void print_run_summary(const run_report *report);
void print_save_summary(const save_report *report);

void print_run_json(const run_report *report);
void print_save_json(const save_report *report);

#endif
