/* Reading QIR a token at a time.
 *
 * Failure sticks: the first is reported, and from then on the text seems to have ended. So every
 * loop stops, and a caller checks `status` only before it acts on what it has read. */
#ifndef QCC_FRONTEND_QIR_LEXER_H
#define QCC_FRONTEND_QIR_LEXER_H

#include "ir/context.h"

/* The most text in one file. */
enum { QIR_MOST_GIB = 1 };

typedef enum qir_token_kind {
    QIR_END,
    QIR_WORD,   /* A keyword, or a name that starts with neither a digit nor a point. */
    QIR_NUMBER, /* Any other run of name characters, with the sign of an exponent. */
    QIR_STRING, /* With its quotes and escapes. */
    QIR_MARK,   /* "->", or any other character. */
} qir_token_kind;

/* A token also serves as a position to come back to. */
typedef struct qir_token {
    qir_token_kind kind;
    const char *text;
    int size;
    bool starts_line;
    ir_loc loc;
} qir_token;

typedef struct qir_lexer {
    ir_context *ctx;
    ir_arena *arena; /* For whatever lives only as long as the parse. */
    qcc_status status;
    qir_token token; /* The next to be read. */
} qir_lexer;

/* Checks that the bytes are text, and copies them into the context, where locations point. */
qir_lexer qir_lexer_new(ir_context *ctx, ir_arena *arena, const char *path, const char *text,
                        size_t size);

static inline bool qir_ok(const qir_lexer *in)
{
    return in->status == QCC_OK;
}

/* Takes on a status whose cause has been reported, and returns whether all is still well. */
bool qir_check(qir_lexer *in, qcc_status status);
#define qir_fail_as(in, status, loc, ...) \
    ((void)(qir_ok(in) && qir_check(in, ir_fail((in)->ctx, status, loc, __VA_ARGS__))))
#define qir_fail(in, loc, ...) qir_fail_as(in, QCC_BAD_MODEL, loc, __VA_ARGS__)
/* Fails with "expected ..., found" the next token. */
void qir_expected(qir_lexer *in, const char *expected);
/* Whether something at this depth is within IR_MAX_NESTING. Fails if not. */
bool qir_check_depth(qir_lexer *in, ir_loc loc, int depth, const char *things);

void qir_advance(qir_lexer *in);
void qir_seek(qir_lexer *in, qir_token token);
/* The token after the next. */
qir_token qir_peek(qir_lexer *in);

bool qir_token_is(qir_token token, const char *text);
bool qir_at(const qir_lexer *in, const char *text);
bool qir_accept(qir_lexer *in, const char *text);
void qir_expect(qir_lexer *in, const char *text);
/* Steps through a list whose opening has been read: `for (i = 0; qir_next_item(in, i, "]"); i++)`.
 * The last item may be followed by a comma. */
bool qir_next_item(qir_lexer *in, int64_t index, const char *closer);

/* The strings are in the lexer's arena, and empty after a failure. */
const char *qir_read_string(qir_lexer *in);
/* A word, number or string. */
const char *qir_read_name(qir_lexer *in, const char *expected);
/* %name and @name, without the sigil. */
const char *qir_read_value_name(qir_lexer *in);
const char *qir_read_member_name(qir_lexer *in);

/* Whether a number, `inf`, `nan`, `true` or `false` comes next. */
bool qir_at_scalar(const qir_lexer *in);
/* Skips a scalar, and returns the type that its spelling suggests: f32, i64 or bool. */
qcc_dtype qir_skip_scalar(qir_lexer *in);
/* An integer in the range of `dtype`; or for bool, `true` or `false`. */
int64_t qir_read_integer(qir_lexer *in, qcc_dtype dtype);
double qir_read_real(qir_lexer *in, qcc_dtype dtype);

#endif
