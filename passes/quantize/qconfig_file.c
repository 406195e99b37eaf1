#include "passes/quantize/qconfig_file.h"

#include "ir/support/scan.h"

#include <string.h>

#define KEYWORD "qconfig"
#define VERSION "1"
#define BLANKS " \t"

/* ---- Reading ---- */

typedef struct reader {
    ir_arena *arena;
    qcc_error *error;
    const char *path;
    size_t line_number;
    bool has_version;
    pass_qconfigs choices;
} reader;

static const char *place_of(const reader *r)
{
    return ir_format(r->arena, "%s:%zu", r->path, r->line_number);
}

#define FAIL(r, ...) rt_fail((r)->error, QCC_BAD_DATA, place_of(r), __VA_ARGS__)

static char *trim(char *text)
{
    text += strspn(text, BLANKS);
    size_t length = strlen(text);
    while (length && strchr(BLANKS, text[length - 1]))
        text[--length] = '\0';
    return text;
}

/* A '#' inside a word is part of it. */
static char *strip_comment(char *text)
{
    char *hash = strchr(text, '#');
    while (hash && hash > text && !strchr(BLANKS, hash[-1]))
        hash = strchr(hash + 1, '#');
    if (hash)
        *hash = '\0';
    return trim(text);
}

static qcc_status read_version(reader *r, const char *line)
{
    size_t word = strcspn(line, BLANKS);
    const char *version = line + word + strspn(line + word, BLANKS);
    if (word != strlen(KEYWORD) || strncmp(line, KEYWORD, word) != 0)
        return FAIL(r, "expected '" KEYWORD " " VERSION "', found '%.60s'", line);
    if (!version[strspn(version, "0123456789")] && strverscmp(version, VERSION) > 0)
        return rt_fail(r->error, QCC_UNSUPPORTED, place_of(r),
                       "expected version " VERSION ", found %.60s, which needs a newer qcc",
                       version);
    if (strcmp(version, VERSION) != 0)
        return FAIL(r, "expected version " VERSION " of the format, found '%.60s'", version);
    r->has_version = true;
    return QCC_OK;
}

/* Turns the quoted name that starts `line` into plain text, in place. */
static qcc_status unquote(const reader *r, char *line, char **rest)
{
    char *out = line, *at = line + 1;
    for (; *at != '"'; out++) {
        if (!*at)
            return FAIL(r, "expected a closing quote, found the end of the line");
        *out = *at;
        size_t length = *at == '\\' ? ir_read_escape(at, out) : 1;
        if (!length)
            return FAIL(r, "expected \\\", \\\\ or \\x01 to \\xFF after a backslash");
        at += length;
    }
    *out = '\0';
    *rest = at + 1;
    return QCC_OK;
}

static qcc_status add_choice(reader *r, const char *name, const char *preset)
{
    pass_qconfig_choice choice = {name, pass_find_preset(preset), place_of(r)};
    if (name && !*name)
        return FAIL(r, "expected a name before '='");
    if (!choice.qconfig) {
        pass_report_no_preset(r->error, choice.place, preset);
        return QCC_BAD_DATA;
    }
    IR_PUSH(r->arena, r->choices, choice);
    return QCC_OK;
}

static qcc_status read_line(reader *r, char *line)
{
    if (r->has_version && *line == '"') {
        char *rest;
        RT_TRY(unquote(r, line, &rest));
        rest = strip_comment(rest);
        if (*rest != '=')
            return FAIL(r, "expected '=' after the name, found '%.60s'", rest);
        return add_choice(r, line, trim(rest + 1));
    }
    line = strip_comment(line);
    if (!*line)
        return QCC_OK;
    if (!r->has_version)
        return read_version(r, line);
    char *equals = strrchr(line, '=');
    if (!equals)
        return add_choice(r, NULL, line);
    *equals = '\0';
    return add_choice(r, trim(line), trim(equals + 1));
}

qcc_status pass_read_qconfigs(ir_arena *arena, pass_qconfigs *qconfigs, const char *path,
                              const char *text, size_t size, qcc_error *error)
{
    reader r = {arena, error, path, 1};
    if (ir_is_utf16(text, size))
        return FAIL(&r, "expected text in UTF-8, found UTF-16");
    if (size && memchr(text, '\0', size))
        return FAIL(&r, "expected text in UTF-8, found binary data");
    char *line = ir_strndup(arena, text, size) + ir_byte_order_mark_size(text, size);
    for (size_t number = 1; *line; number++) {
        char *end = line + strcspn(line, "\r\n");
        char *next = end + (*end != '\0') + (strncmp(end, "\r\n", 2) == 0);
        *end = '\0';
        r.line_number = number;
        RT_TRY(read_line(&r, trim(line)));
        line = next;
    }
    if (!r.has_version)
        return FAIL(&r, "expected '" KEYWORD " " VERSION "', found %s",
                    size ? "the end of the file" : "an empty file");
    for (int i = 0; i < r.choices.count; i++)
        IR_PUSH(arena, *qconfigs, r.choices.items[i]);
    return QCC_OK;
}

/* ---- Writing ---- */

static bool needs_quotes(const char *name)
{
    for (const char *c = name; *c; c++)
        if (!ir_is_name_char(*c) && !strchr("/:-*?[]", *c))
            return true;
    return false;
}

void pass_put_qconfig(ir_text *text, const pass_qconfig_choice *choice)
{
    if (choice->pattern) {
        (needs_quotes(choice->pattern) ? ir_put_quoted : ir_puts)(text, choice->pattern);
        ir_puts(text, " = ");
    }
    ir_puts(text, choice->qconfig->name);
}

void pass_put_qconfigs(ir_text *text, const pass_qconfigs *qconfigs)
{
    ir_puts(text, KEYWORD " " VERSION "\n"
                          "# Each line is PRESET or NAME = PRESET, as for --qconfig.\n");
    for (int i = 0; i < qconfigs->count; i++) {
        pass_put_qconfig(text, &qconfigs->items[i]);
        ir_puts(text, "\n");
    }
}
