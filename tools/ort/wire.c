#include "tools/ort/wire.h"

#include <stdlib.h>
#include <string.h>

typedef enum wire_type { VARINT = 0, DELIMITED = 2, FIXED32 = 5 } wire_type;

/* A varint has seven bits to a byte, lowest first. The eighth bit says that more bytes follow. */
enum { DIGIT_BITS = 7, MORE = 1 << DIGIT_BITS, LENGTH_BYTES = 5 };

static void append(ep_wire *w, const void *bytes, size_t size)
{
    if (w->is_short_of_memory || !size)
        return;
    if (w->size + size > w->capacity) {
        size_t capacity = (w->size + size) / 2 * 3 + 1;
        uint8_t *larger = realloc(w->bytes, capacity);
        w->is_short_of_memory = !larger;
        if (!larger)
            return;
        w->bytes = larger;
        w->capacity = capacity;
    }
    memcpy(w->bytes + w->size, bytes, size);
    w->size += size;
}

static void append_varint(ep_wire *w, uint64_t value)
{
    for (; value >= MORE; value >>= DIGIT_BITS)
        append(w, &(uint8_t){(uint8_t)(value | MORE)}, 1);
    append(w, &(uint8_t){(uint8_t)value}, 1);
}

static void append_tag(ep_wire *w, int field, wire_type type)
{
    append_varint(w, (uint64_t)field << 3 | type);
}

void ep_put_integer(ep_wire *w, int field, int64_t value)
{
    append_tag(w, field, VARINT);
    append_varint(w, (uint64_t)value);
}

void ep_put_float(ep_wire *w, int field, float value)
{
    append_tag(w, field, FIXED32);
    append(w, &value, sizeof value);
}

void ep_put_bytes(ep_wire *w, int field, const void *bytes, size_t size)
{
    append_tag(w, field, DELIMITED);
    append_varint(w, size);
    append(w, bytes, size);
}

void ep_put_text(ep_wire *w, int field, const char *text)
{
    ep_put_bytes(w, field, text, strlen(text));
}

size_t ep_begin(ep_wire *w, int field)
{
    append_tag(w, field, DELIMITED);
    append(w, (uint8_t[LENGTH_BYTES]){0}, LENGTH_BYTES);
    return w->size;
}

void ep_end(ep_wire *w, size_t start)
{
    size_t length = w->size - start;
    for (int i = 0; i < LENGTH_BYTES && !w->is_short_of_memory; i++, length >>= DIGIT_BITS)
        w->bytes[start - LENGTH_BYTES + i] = length % MORE | (i + 1 < LENGTH_BYTES ? MORE : 0);
}
