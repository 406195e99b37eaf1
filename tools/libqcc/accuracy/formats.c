/* The accuracy report as a web page, and the choice among its formats. */
#include "frontend/files/files.h"
#include "frontend/files/sources.h"
#include "tools/libqcc/accuracy/findings.h"
#include "tools/libqcc/embedded.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

typedef void put_format(ir_text *text, const qcc_accuracy *accuracy);

/* ---- The page ---- */

/* Puts one format of the findings with no '<', '>' or '&', which would end its element of the page.
 * `escape` is that format's way to spell a character by its number. */
static void put_escaped(ir_text *text, const qcc_accuracy *accuracy, put_format *put_plain,
                        const char *escape)
{
    ir_text plain = {text->arena};
    put_plain(&plain, accuracy);
    for (const char *c = ir_string(&plain); *c; c++)
        ir_printf(text, strchr("<>&", *c) ? escape : "%c", *c);
}

static const char *put_until(ir_text *text, const char *rest, const char *marker)
{
    const char *end = strstr(rest, marker);
    ir_write(text, rest, (size_t)(end - rest));
    return end + strlen(marker);
}

/* The page draws itself from the JSON, and shows the text where scripts are off. */
static void put_page(ir_text *text, const qcc_accuracy *accuracy)
{
    const char *rest = put_until(text, api_source_named("page.html"), "@TEXT@");
    put_escaped(text, accuracy, api_put_text, "&#%d;");
    rest = put_until(text, rest, "@JSON@");
    put_escaped(text, accuracy, api_put_json, "\\u%04x");
    ir_puts(text, rest);
}

/* ---- The interface ---- */

static const struct format {
    const char *name;
    put_format *put;
} formats[] = {{"html", put_page}, {"txt", api_put_text}, {"json", api_put_json}};

typedef struct request {
    const qcc_accuracy *accuracy;
    const struct format *format;
    ir_text text;
} request;

static const struct format *find_format(const char *name)
{
    for (int i = 0; i < RT_COUNT(formats); i++)
        if (strcasecmp(formats[i].name, name) == 0)
            return &formats[i];
    return NULL;
}

static qcc_status put(void *data)
{
    request *r = data;
    r->format->put(&r->text, r->accuracy);
    return QCC_OK;
}

qcc_status qcc_accuracy_text(qcc_accuracy *accuracy, const char *format, const char **out,
                             qcc_error *error)
{
    API_REQUIRE(out != NULL, error);
    *out = NULL;
    API_REQUIRE(accuracy != NULL && format != NULL, error);
    request r = {accuracy, find_format(format), {accuracy->arena}};
    if (!r.format)
        return rt_fail(error, QCC_BAD_USAGE, NULL, "expected html, txt or json, found '%s'",
                       format);
    RT_TRY(ir_protect(accuracy->arena, put, &r, error));
    *out = ir_string(&r.text);
    return QCC_OK;
}

qcc_status qcc_accuracy_save(qcc_accuracy *accuracy, const char *path, qcc_error *error)
{
    API_REQUIRE(path != NULL, error);
    const char *dot = strrchr(path, '.'), *text;
    if (!dot || !find_format(dot + 1))
        return rt_fail(error, QCC_BAD_USAGE, path,
                       "expected a name that ends in .html, .txt or .json");
    RT_TRY(qcc_accuracy_text(accuracy, dot + 1, &text, error));
    RT_TRY(fe_check_not_a_source(accuracy->sources, path, error));
    return fe_write_file(path, &(fe_chunk){text, strlen(text)}, 1, error);
}
