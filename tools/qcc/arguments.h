/* The command line. */
#ifndef QCC_TOOLS_QCC_ARGUMENTS_H
#define QCC_TOOLS_QCC_ARGUMENTS_H

#include "errors.h"

typedef struct arguments {
    qcc_options *options;
    qcc_options *host_options; /* `options`, but for this machine and for any sizes. */
    const char *model;
    const char **inputs; /* Each is FILE or NAME=FILE. */
    size_t input_count;
    size_t qconfig_count;
    const char *calibrate;
    const char *output; /* --output */
    const char *save;   /* -o */
    const char *report, *save_qconfig;
    const char *budget;       /* --min-sqnr */
    const char *image_option; /* The name of one that was given. */
    bool prepares, bundle, interpret, verify, bench, profile, json, help, version;
} arguments;

/* What concerns the library goes into the options. */
qcc_status parse_arguments(int argc, char **argv, qcc_options *options, qcc_options *host_options,
                           arguments *out);
void print_help(void);

#endif
