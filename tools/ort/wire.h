/* Writes a protocol buffer in one pass. nanopb would visit each nested message twice, to learn its
 * length; here the length gets five bytes, which are filled in when the message ends. */
#ifndef QCC_TOOLS_ORT_WIRE_H
#define QCC_TOOLS_ORT_WIRE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Start one as 0, and free its `bytes`. */
typedef struct ep_wire {
    uint8_t *bytes;
    size_t size, capacity;
    bool is_short_of_memory; /* Writes then do nothing. */
} ep_wire;

void ep_put_integer(ep_wire *w, int field, int64_t value);
void ep_put_float(ep_wire *w, int field, float value);
void ep_put_bytes(ep_wire *w, int field, const void *bytes, size_t size);
void ep_put_text(ep_wire *w, int field, const char *text);

/* Begins a nested message. Give the result to ep_end. */
size_t ep_begin(ep_wire *w, int field);
void ep_end(ep_wire *w, size_t start);

#endif
