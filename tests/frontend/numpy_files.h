/* Builds NumPy's files byte by byte, without the code under test or libzip. */
#ifndef TESTS_FRONTEND_NUMPY_FILES_H
#define TESTS_FRONTEND_NUMPY_FILES_H

#include "ir/support/text.h"

#include <string.h>

static void put_number(ir_text *file, uint64_t value, size_t size)
{
    ir_write(file, &value, size);
}

static inline ir_text make_npy(ir_arena *arena, int version, const char *header, const void *data,
                               size_t size)
{
    ir_text file = {arena};
    ir_puts(&file, "\x93NUMPY");
    put_number(&file, (uint64_t)version, 2);
    put_number(&file, strlen(header), version == 1 ? 2 : 4);
    ir_puts(&file, header);
    ir_write(&file, data, size);
    return file;
}

typedef struct member {
    const char *name;
    ir_text contents;
    bool deflated, zip64, encrypted;
    uint64_t claimed_size; /* 0 for the true one. */
} member;

static uint32_t checksum(const ir_text *contents)
{
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < contents->size; i++) {
        crc ^= (uint8_t)contents->data[i];
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? 0xEDB88320 : 0);
    }
    return ~crc;
}

/* The simplest deflate stream is one final block of literal bytes. */
static ir_text pack_member(const member *m)
{
    ir_text packed = {m->contents.arena};
    if (m->deflated) {
        put_number(&packed, 1, 1);
        put_number(&packed, m->contents.size, 2);
        put_number(&packed, ~m->contents.size, 2);
    }
    ir_write(&packed, m->contents.data, m->contents.size);
    return packed;
}

/* A member's local header, or its entry in the central directory. */
static void put_member_header(ir_text *file, const member *m, bool central, size_t offset)
{
    uint64_t size = m->claimed_size ? m->claimed_size : m->contents.size;
    uint64_t packed_size = pack_member(m).size;
    ir_write(file, central ? "PK\1\2\x2D\3" : "PK\3\4", central ? 6 : 4);
    put_number(file, 45, 2); /* The version that has zip64. */
    put_number(file, m->encrypted, 2);
    put_number(file, m->deflated ? 8 : 0, 2);
    put_number(file, 0, 4); /* Time and date. */
    put_number(file, checksum(&m->contents), 4);
    put_number(file, m->zip64 ? UINT32_MAX : packed_size, 4);
    put_number(file, m->zip64 ? UINT32_MAX : size, 4);
    put_number(file, strlen(m->name), 2);
    put_number(file, m->zip64 ? 20 : 0, 2);
    if (central) {
        ir_write(file, (char[10]){0}, 10); /* Comment, disk and attributes. */
        put_number(file, offset, 4);
    }
    ir_puts(file, m->name);
    if (m->zip64) {
        ir_write(file, "\1\0\x10\0", 4);
        put_number(file, size, 8);
        put_number(file, packed_size, 8);
    }
}

static ir_text make_zip(ir_arena *arena, const member *members, size_t count)
{
    ir_text file = {arena}, directory = {arena};
    for (size_t i = 0; i < count; i++) {
        const member *m = &members[i];
        put_member_header(&directory, m, true, file.size);
        put_member_header(&file, m, false, 0);
        ir_text packed = pack_member(m);
        ir_write(&file, packed.data, packed.size);
    }
    size_t offset = file.size;
    ir_write(&file, directory.data, directory.size);
    ir_write(&file, "PK\5\6\0\0\0\0", 8);
    put_number(&file, count, 2);
    put_number(&file, count, 2);
    put_number(&file, directory.size, 4);
    put_number(&file, offset, 4);
    put_number(&file, 0, 2);
    return file;
}

#endif
