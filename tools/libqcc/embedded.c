#include "tools/libqcc/embedded.h"

#include "frontend/files/files.h"

#include <string.h>

const char *api_source_named(const char *name)
{
    const api_source *source = api_sources;
    while (strcmp(fe_base_name(source->path), name) != 0)
        source++;
    return source->text;
}
