/* Checksums of files' contents: the 64-bit XXH3, in hexadecimal. */
#ifndef QCC_FRONTEND_FILES_CHECKSUM_H
#define QCC_FRONTEND_FILES_CHECKSUM_H

#include "frontend/files/files.h"

enum { FE_CHECKSUM_DIGITS = 16 };

typedef struct fe_checksum {
    char digits[FE_CHECKSUM_DIGITS + 1];
} fe_checksum;

fe_checksum fe_sum_chunks(const fe_chunk *chunks, size_t count);
/* Of a file, from `offset` to its end. */
qcc_status fe_sum_file(fe_reader *file, size_t offset, fe_checksum *out, qcc_error *error);

#endif
