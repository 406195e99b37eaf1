#include "frontend/json/utf8.h"

#include <stdlib.h>
#include <string.h>

enum { LONGEST_CHARACTER = 4 };

size_t fe_utf8_length(const char *text)
{
    for (size_t length = 1; length <= LONGEST_CHARACTER && text[length - 1]; length++) {
        json_t *valid = json_stringn(text, length);
        if (valid) {
            json_decref(valid);
            return length;
        }
    }
    return 0;
}

static json_t *repaired_string(const char *text)
{
    static const char replacement[] = "\uFFFD";
    char *repaired = calloc(strlen(text) + 1, strlen(replacement)), *end = repaired;
    while (repaired && *text) {
        size_t length = fe_utf8_length(text);
        end = length ? mempcpy(end, text, length) : stpcpy(end, replacement);
        text += length ? length : 1;
    }
    json_t *string = json_string(repaired);
    free(repaired);
    return string;
}

json_t *fe_json_string(const char *text)
{
    json_t *string = json_string(text);
    return string ? string : repaired_string(text);
}
