/* The formats of a report, and what they share. */
#include "frontend/files.h"
#include "frontend/sources.h"
#include "tools/libqcc/accuracy/findings.h"
#include "tools/libqcc/embedded.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

enum { REPLACEMENT = 0xFFFD };

const char *api_fixed(ir_arena *arena, double number, int decimals)
{
    if (!isfinite(number))
        return isnan(number) ? "-" : number < 0 ? "-inf" : "inf";
    /* With no decimals, printf has no use for the locale's point. */
    double scaled = round(fabs(number) * pow(10, decimals));
    const char *digits = ir_format(arena, "%0*.0f", decimals + 1, scaled);
    int whole = (int)strlen(digits) - decimals;
    return ir_format(arena, "%s%.*s%s%s", number < 0 && scaled > 0 ? "-" : "", whole, digits,
                     decimals ? "." : "", digits + whole);
}

uint32_t api_next_character(const char **name)
{
    static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)(*name)++;
    int more = (*bytes >= 0xC0) + (*bytes >= 0xE0) + (*bytes >= 0xF0);
    if (!more || *bytes >= 0xF8)
        return *bytes < 0x80 ? *bytes : REPLACEMENT;
    uint32_t character = *bytes & (0x3FU >> more);
    for (int i = 1; i <= more; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return REPLACEMENT;
        character = character << 6 | (bytes[i] & 0x3FU);
    }
    bool is_surrogate = character >= 0xD800 && character <= 0xDFFF;
    if (character < least[more] || character > 0x10FFFF || is_surrogate)
        return REPLACEMENT;
    *name += more;
    return character;
}

bool api_is_control(uint32_t c)
{
    return c < ' ' || (c >= 0x7F && c <= 0x9F) || (c >= 0x2028 && c <= 0x202E) ||
           (c >= 0x2066 && c <= 0x2069);
}

/* ---- The page ---- */

static void put_text_as_html(ir_text *text, const qcc_accuracy *accuracy)
{
    ir_text plain = {text->arena};
    api_put_text(&plain, accuracy);
    for (const char *c = ir_string(&plain); *c; c++) {
        if (strchr("<>&", *c))
            ir_printf(text, "&#%d;", *c);
        else
            ir_write(text, c, 1);
    }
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
    put_text_as_html(text, accuracy);
    rest = put_until(text, rest, "@JSON@");
    api_put_json(text, accuracy);
    ir_puts(text, rest);
}

/* ---- The interface ---- */

static const struct format {
    const char *name;
    void (*put)(ir_text *text, const qcc_accuracy *accuracy);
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
