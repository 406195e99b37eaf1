#include "tests/fuzz/mutate.h"

#include "ir/op.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* libFuzzer's own mutations. Weak, since a program that only replays has none, and needs none. */
__attribute__((weak)) size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);

typedef struct input {
    uint8_t *data;
    size_t size, capacity;
    unsigned seed;
} input;

typedef struct span {
    size_t begin, end;
} span;

static size_t pick(input *in, size_t count)
{
    return (size_t)rand_r(&in->seed) % count;
}

/* Small, or beside a power of two at which something may overflow. */
static int64_t pick_number(input *in)
{
    static const int powers[] = {4, 6, 8, 12, 16, 20, 31, 32, 40, 62, 63};
    if (pick(in, 2))
        return (int64_t)pick(in, 12) - 3;
    uint64_t number = ((uint64_t)1 << powers[pick(in, RT_COUNT(powers))]) + pick(in, 3) - 1;
    return (int64_t)(pick(in, 4) ? number : -number);
}

/* Does nothing if there is no room. `bytes` may lie in the input. */
static void replace(input *in, span old, const void *bytes, size_t size)
{
    size_t total = in->size - (old.end - old.begin) + size;
    void *copy = total <= in->capacity ? malloc(size + 1) : NULL;
    if (!copy)
        return;
    memcpy(copy, bytes, size);
    memmove(in->data + old.begin + size, in->data + old.end, in->size - old.end);
    memcpy(in->data + old.begin, copy, size);
    in->size = total;
    free(copy);
}

/* ---- QIR ---- */

static span pick_word(input *in)
{
    span word = {pick(in, in->size)};
    while (word.begin && ir_is_name_char((char)in->data[word.begin - 1]))
        word.begin--;
    while (word.begin < in->size && !ir_is_name_char((char)in->data[word.begin]))
        word.begin++;
    for (word.end = word.begin; word.end < in->size && ir_is_name_char((char)in->data[word.end]);)
        word.end++;
    return word;
}

static bool follows(const input *in, span word, const char *text)
{
    size_t size = strlen(text);
    return word.begin >= size && memcmp(in->data + word.begin - size, text, size) == 0;
}

static const char *pick_op(input *in)
{
    size_t count = 1;
    while (ir_ops[count])
        count++;
    return ir_ops[pick(in, count)]->name;
}

static void change_word(input *in)
{
    span word = pick_word(in);
    bool is_number = word.begin < word.end && strchr("0123456789", in->data[word.begin]);
    char text[64];
    if (is_number || !pick(in, 8)) {
        snprintf(text, sizeof text, "%" PRId64, pick_number(in));
        replace(in, word, text, strlen(text));
    } else if (follows(in, word, "= ") && pick(in, 2)) {
        const char *op = pick_op(in);
        replace(in, word, op, strlen(op));
    } else {
        span other = pick_word(in);
        for (int i = 0; i < 16 && follows(in, other, "%") != follows(in, word, "%"); i++)
            other = pick_word(in);
        replace(in, word, in->data + other.begin, other.end - other.begin);
    }
}

size_t fuzz_mutate_qir(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
    input in = {data, size, capacity, seed};
    if (!size || !pick(&in, 3))
        return LLVMFuzzerMutate(data, size, capacity);
    change_word(&in);
    return in.size;
}

/* ---- Protocol buffers ---- */

enum { VARINT = 0, FIXED_64 = 1, SIZED = 2, FIXED_32 = 5 };

typedef struct field {
    int kind;
    span whole;
    span number; /* The value of a varint, or the length of what is sized. */
    span payload;
} field;

static bool read_varint(const input *in, span *rest, uint64_t *value)
{
    *value = 0;
    for (int shift = 0; shift < 64 && rest->begin < rest->end; shift += 7) {
        uint8_t byte = in->data[rest->begin++];
        *value |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

static void write_varint(input *in, span old, uint64_t value)
{
    uint8_t bytes[10];
    size_t size = 0;
    for (; value >= 0x80; value >>= 7)
        bytes[size++] = (uint8_t)(value | 0x80);
    bytes[size++] = (uint8_t)value;
    replace(in, old, bytes, size);
}

static bool read_field(const input *in, span *rest, field *f)
{
    uint64_t tag, number = 0;
    size_t begin = rest->begin;
    if (!read_varint(in, rest, &tag) || tag < 8)
        return false;
    int kind = (int)(tag % 8);
    size_t after_tag = rest->begin;
    if (kind != FIXED_32 && kind != FIXED_64 && (kind > SIZED || !read_varint(in, rest, &number)))
        return false;
    uint64_t size = kind == VARINT ? 0 : kind == SIZED ? number : kind == FIXED_32 ? 4 : 8;
    if (size > rest->end - rest->begin)
        return false;
    size_t end = rest->begin + size;
    *f = (field){kind, {begin, end}, {after_tag, rest->begin}, {rest->begin, end}};
    rest->begin = end;
    return true;
}

/* False unless the bytes are a message. Larger fields are likelier, as they hold more to change. */
static bool pick_field(input *in, span message, field *chosen)
{
    enum { HEAVIEST = 256 };
    size_t total = 0;
    for (field f; message.begin < message.end;) {
        if (!read_field(in, &message, &f))
            return false;
        size_t weight = (size_t)rt_min((int64_t)(f.whole.end - f.whole.begin) + 8, HEAVIEST);
        total += weight;
        if (pick(in, total) < weight)
            *chosen = f;
    }
    return total > 0;
}

/* A name, or a tensor's elements, which may be the integers that decide a shape. */
static void change_bytes(input *in, field f)
{
    uint8_t bytes[256];
    size_t size = f.payload.end - f.payload.begin;
    if (size && size % 8 == 0 && pick(in, 4)) {
        int64_t number = pick_number(in);
        memcpy(in->data + f.payload.begin + pick(in, size / 8) * 8, &number, 8);
    } else if (size && (f.kind != SIZED || size >= sizeof bytes)) {
        LLVMFuzzerMutate(in->data + f.payload.begin, size, size);
    } else {
        memcpy(bytes, in->data + f.payload.begin, size);
        replace(in, f.payload, bytes, LLVMFuzzerMutate(bytes, size, sizeof bytes));
    }
}

static bool change_message(input *in, span message, int depth)
{
    enum { DEEPEST = 16 };
    field f = {0};
    if (depth > DEEPEST || !pick_field(in, message, &f))
        return false;
    size_t before = in->size;
    if (!pick(in, 24)) {
        replace(in, f.whole, "", 0);
    } else if (!pick(in, 24)) {
        replace(in, (span){f.whole.end, f.whole.end}, in->data + f.whole.begin,
                f.whole.end - f.whole.begin);
    } else if (f.kind == VARINT) {
        write_varint(in, f.number, (uint64_t)pick_number(in));
    } else {
        if (f.kind != SIZED || !change_message(in, f.payload, depth + 1))
            change_bytes(in, f);
        if (in->size != before)
            write_varint(in, f.number, f.payload.end - f.payload.begin + in->size - before);
    }
    return true;
}

size_t fuzz_mutate_protobuf(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
    input in = {data, size, capacity, seed};
    if (pick(&in, 8) && change_message(&in, (span){0, size}, 0))
        return in.size;
    return LLVMFuzzerMutate(data, size, capacity);
}
