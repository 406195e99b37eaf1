/* Checksums of files' contents: the 64-bit XXH3, in hexadecimal. */
#ifndef QCC_FRONTEND_CHECKSUM_H
#define QCC_FRONTEND_CHECKSUM_H

#include "frontend/files.h"

enum { FE_CHECKSUM_DIGITS = 16 };

typedef struct fe_checksum {
    char digits[FE_CHECKSUM_DIGITS + 1];
} fe_checksum;

fe_checksum fe_sum_chunks(const fe_chunk *chunks, size_t count);
/* For bytes that lie in `mapping`, unless that is NULL. Gives their pages back as it goes. */
fe_checksum fe_sum_mapped(fe_chunk bytes, const rt_mapping *mapping);

#endif
