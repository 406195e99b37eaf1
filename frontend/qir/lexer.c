#include "frontend/qir/lexer.h"

#include "frontend/files/files.h"
#include "ir/module.h"
#include "ir/support/scan.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { LONGEST_QUOTATION = 60 };
static const char digits[] = "0123456789";

static const char *end_of_name(const char *at)
{
    while (ir_is_name_char(*at))
        at++;
    return at;
}

/* ---- Failure ---- */

bool qir_check(qir_lexer *in, qcc_status status)
{
    if (qir_ok(in) && status != QCC_OK) {
        in->status = status;
        in->token = (qir_token){QIR_END, "", .loc = in->token.loc};
    }
    return qir_ok(in);
}

/* The source from `first` to the end of the next token, or as much as a message has room for. */
static const char *quote(const qir_lexer *in, qir_token first)
{
    qir_token last = in->token;
    if (last.kind == QIR_END)
        return "the end of the file";
    const char *begin = first.loc.line == last.loc.line ? first.text : last.text;
    const char *end = last.text + last.size;
    if (qir_at(in, "%") || qir_at(in, "@"))
        end = end_of_name(end);
    int size = (int)rt_min(end - begin, LONGEST_QUOTATION);
    return ir_format(in->arena, "'%.*s%s'", size, begin, size < end - begin ? "..." : "");
}

static void expected_from(qir_lexer *in, qir_token first, const char *expected)
{
    qir_fail(in, first.loc, "expected %s, found %s", expected, quote(in, first));
}

void qir_expected(qir_lexer *in, const char *expected)
{
    expected_from(in, in->token, expected);
}

bool qir_check_depth(qir_lexer *in, ir_loc loc, int depth, const char *things)
{
    if (depth > IR_MAX_NESTING)
        qir_fail_as(in, QCC_UNSUPPORTED, loc, "expected %s to nest at most %d deep, found more",
                    things, IR_MAX_NESTING);
    return qir_ok(in);
}

/* ---- Tokens ---- */

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool ends_line(const char *at)
{
    return *at == '\n' || (*at == '\r' && at[1] != '\n');
}

/* Moves the token's start past spaces and comments. */
static void skip_space(qir_token *token)
{
    const char *at = token->text;
    for (;; at++) {
        while (*at == ' ' || *at == '\t' || *at == '\f')
            at++;
        if (*at == '#' || (*at == '/' && at[1] == '/'))
            at += strcspn(at, "\r\n");
        at += *at == '\r' && at[1] == '\n';
        if (!ends_line(at))
            break;
        token->starts_line = true;
        token->loc.line++;
        token->loc.line_text = at + 1;
    }
    token->text = at;
}

static const char *end_of_number(const char *at)
{
    at = end_of_name(at);
    bool exponent = (at[-1] == 'e' || at[-1] == 'E') && (*at == '+' || *at == '-');
    return exponent && is_digit(at[1]) ? end_of_name(at + 1) : at;
}

/* NULL if the line ends first. */
static const char *end_of_string(const char *at)
{
    for (at++; *at != '"'; at++) {
        at += *at == '\\';
        if (!*at || *at == '\n' || *at == '\r')
            return NULL;
    }
    return at + 1;
}

void qir_advance(qir_lexer *in)
{
    if (!qir_ok(in))
        return;
    qir_token token = {QIR_MARK, in->token.text + in->token.size, .loc = in->token.loc};
    skip_space(&token);
    const char *at = token.text, *end = at + (at[0] == '-' && at[1] == '>' ? 2 : 1);
    token.loc.column = (int)(at - token.loc.line_text) + 1;
    if (!*at) {
        token.kind = QIR_END;
        token.loc = in->token.loc; /* Better shown after the last token than on an empty line. */
        token.loc.column += in->token.size;
        end = at;
    } else if (*at == '"') {
        token.kind = QIR_STRING;
        end = end_of_string(at);
    } else if (ir_is_name_char(*at)) {
        token.kind = is_digit(*at) || *at == '.' ? QIR_NUMBER : QIR_WORD;
        end = token.kind == QIR_NUMBER ? end_of_number(at) : end_of_name(at);
    }
    if (!end) {
        qir_fail(in, token.loc, "expected '\"' to close this string, found the end of the line");
        return;
    }
    token.size = (int)(end - at);
    in->token = token;
}

void qir_seek(qir_lexer *in, qir_token token)
{
    if (qir_ok(in))
        in->token = token;
}

qir_token qir_peek(qir_lexer *in)
{
    qir_token here = in->token;
    qir_advance(in);
    qir_token next = in->token;
    qir_seek(in, here);
    return next;
}

bool qir_token_is(qir_token token, const char *text)
{
    return (size_t)token.size == strlen(text) && memcmp(token.text, text, strlen(text)) == 0;
}

bool qir_at(const qir_lexer *in, const char *text)
{
    return qir_token_is(in->token, text);
}

bool qir_accept(qir_lexer *in, const char *text)
{
    bool found = qir_at(in, text);
    if (found)
        qir_advance(in);
    return found;
}

void qir_expect(qir_lexer *in, const char *text)
{
    if (!qir_accept(in, text))
        qir_expected(in, ir_format(in->arena, "'%s'", text));
}

bool qir_next_item(qir_lexer *in, int64_t index, const char *closer)
{
    if (index > 0 && !qir_accept(in, ",") && !qir_at(in, closer))
        qir_expected(in, ir_format(in->arena, "',' or '%s'", closer));
    return !qir_accept(in, closer) && qir_ok(in);
}

/* ---- The start of a file ---- */

static bool is_control(char c)
{
    return ((unsigned char)c < ' ' || c == 0x7F) && c != '\t' && c != '\n' && c != '\r' &&
           c != '\f';
}

static size_t text_length(const char *bytes, size_t size)
{
    size_t length = 0;
    while (length < size && !is_control(bytes[length]))
        length++;
    return length;
}

/* Blames the byte that follows `text`. */
static void refuse_binary(qir_lexer *in, char *text, size_t length, char byte)
{
    ir_loc loc = in->token.loc;
    for (size_t i = 0; i < length; i++) {
        if ((unsigned char)text[i] >= 0x80)
            text[i] = '?'; /* The line will be shown. */
        loc.column++;
        if (ends_line(text + i))
            loc = (ir_loc){loc.file, text + i + 1, loc.line + 1, 1};
    }
    qir_fail(in, loc, "expected QIR text, found binary data (the byte 0x%02X)", (unsigned)byte);
}

qir_lexer qir_lexer_new(ir_context *ctx, ir_arena *arena, const char *path, const char *text,
                        size_t size)
{
    size_t mark = ir_byte_order_mark_size(text, size);
    text += mark;
    size -= mark;
    qir_lexer in = {ctx, arena, .token.loc.file = ir_strdup(ctx->arena, path)};
    if (size > (size_t)QIR_MOST_GIB << 30) {
        qir_fail_as(&in, QCC_UNSUPPORTED, in.token.loc,
                    "expected at most %d GiB of QIR text, found %zu bytes", QIR_MOST_GIB, size);
        return in;
    }
    size_t length = text_length(text, size);
    char *copy = ir_strndup(ctx->arena, text, length);
    in.token = (qir_token){.text = copy, .loc = {in.token.loc.file, copy, 1, 1}};
    if (ir_is_utf16(text, size))
        qir_fail(&in,
                 ((ir_loc){.file = in.token.loc.file, .line_text = "", .line = 1, .column = 1}),
                 "expected QIR text in UTF-8, found UTF-16");
    if (length < size)
        refuse_binary(&in, copy, length, text[length]);
    if (size == 0 || fe_is_lfs_pointer(text, size))
        qir_fail(&in, in.token.loc, "expected QIR text, found %s",
                 fe_describe_foreign((fe_chunk){text, size}));
    qir_advance(&in);
    return in;
}

/* ---- Names ---- */

const char *qir_read_string(qir_lexer *in)
{
    qir_token token = in->token;
    if (token.kind != QIR_STRING) {
        qir_expected(in, "a string in double quotes");
        return "";
    }
    char *string = ir_alloc(in->arena, (size_t)token.size, 1), *out = string;
    for (const char *at = token.text + 1; at < token.text + token.size - 1; out++) {
        *out = *at;
        size_t length = *at == '\\' ? ir_read_escape(at, out) : 1;
        if (!length) {
            token.loc.column += (int)(at - token.text);
            qir_fail(in, token.loc, "expected one of the escapes \\\", \\\\ and \\x01 to \\xFF");
            return "";
        }
        at += length;
    }
    qir_advance(in);
    return string;
}

const char *qir_read_name(qir_lexer *in, const char *expected)
{
    if (in->token.kind == QIR_STRING)
        return qir_read_string(in);
    if (in->token.kind != QIR_WORD && in->token.kind != QIR_NUMBER)
        qir_expected(in, expected);
    const char *name = ir_strndup(in->arena, in->token.text, (size_t)in->token.size);
    qir_advance(in);
    return name;
}

static const char *read_sigil_name(qir_lexer *in, const char *sigil, const char *expected)
{
    const char *at = in->token.text;
    if (!qir_at(in, sigil) || (at[1] != '"' && !ir_is_name_char(at[1])))
        qir_expected(in, expected);
    qir_advance(in);
    return qir_read_name(in, expected);
}

const char *qir_read_value_name(qir_lexer *in)
{
    return read_sigil_name(in, "%", "a value such as %x");
}

const char *qir_read_member_name(qir_lexer *in)
{
    return read_sigil_name(in, "@", "a name such as @x");
}

/* ---- Numbers ---- */

static bool at_bool(const qir_lexer *in)
{
    return qir_at(in, "true") || qir_at(in, "false");
}

static bool at_non_finite(const qir_lexer *in)
{
    return qir_at(in, "inf") || qir_at(in, "nan");
}

static bool consists_of(qir_token token, const char *characters)
{
    bool all = token.kind == QIR_NUMBER;
    for (int i = 0; all && i < token.size; i++)
        all = strchr(characters, token.text[i]) != NULL;
    return all;
}

bool qir_at_scalar(const qir_lexer *in)
{
    return in->token.kind == QIR_NUMBER || qir_at(in, "-") || at_non_finite(in) || at_bool(in);
}

qcc_dtype qir_skip_scalar(qir_lexer *in)
{
    qir_accept(in, "-");
    if (!qir_at_scalar(in) || qir_at(in, "-"))
        qir_expected(in, "a number");
    qcc_dtype dtype = at_bool(in) ? QCC_BOOL : consists_of(in->token, digits) ? QCC_I64 : QCC_F32;
    qir_advance(in);
    return dtype;
}

static bool read_bool(qir_lexer *in)
{
    bool value = qir_at(in, "true");
    if (!at_bool(in))
        qir_expected(in, "'true' or 'false'");
    qir_advance(in);
    return value;
}

int64_t qir_read_integer(qir_lexer *in, qcc_dtype dtype)
{
    if (dtype == QCC_BOOL)
        return read_bool(in);
    qir_token first = in->token;
    bool is_negative = qir_accept(in, "-");
    if (!consists_of(in->token, digits))
        expected_from(in, first, "an integer");
    int64_t least = rt_dtype_min(dtype);
    uint64_t size = 0, most = dtype == QCC_U64 ? UINT64_MAX : (uint64_t)rt_dtype_max(dtype);
    bool fits = true;
    for (int i = 0; fits && i < in->token.size; i++)
        fits = !__builtin_mul_overflow(size, 10, &size) &&
               !__builtin_add_overflow(size, in->token.text[i] - '0', &size);
    if (!fits || size > (is_negative ? -(uint64_t)least : most))
        expected_from(in, first,
                      ir_format(in->arena, "an integer from %" PRId64 " to %" PRIu64 " for %s",
                                least, most, rt_dtype_name(dtype)));
    qir_advance(in);
    return (int64_t)(is_negative ? -size : size);
}

double qir_read_real(qir_lexer *in, qcc_dtype dtype)
{
    qir_token first = in->token;
    bool negative = qir_accept(in, "-");
    char *end = NULL;
    double value = 0;
    if (at_non_finite(in) || consists_of(in->token, "0123456789.eE+-"))
        value = dtype == QCC_F32 ? ir_read_float(in->token.text, &end)
                                 : ir_read_double(in->token.text, &end);
    if (end != in->token.text + in->token.size)
        expected_from(in, first, "a number");
    if (isinf(value) && !at_non_finite(in))
        expected_from(in, first,
                      ir_format(in->arena, "a number that fits %s", rt_dtype_name(dtype)));
    qir_advance(in);
    return negative ? -value : value;
}
