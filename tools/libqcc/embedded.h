/* Text files that the build puts into the library, so that it needs no path to find them: the
 * runtime's source, and the templates of a standalone header and of a report. */
#ifndef QCC_TOOLS_LIBQCC_EMBEDDED_H
#define QCC_TOOLS_LIBQCC_EMBEDDED_H

typedef struct api_source {
    const char *path, *text;
} api_source;

/* The last has no path. */
extern const api_source api_sources[];
/* The text of the one whose path ends in this name. */
const char *api_source_named(const char *name);

#endif
