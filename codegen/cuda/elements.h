/* A thread's runs of elements in memory. A value is an LLVM scalar of the element's own type. */
#ifndef QCC_CODEGEN_CUDA_ELEMENTS_H
#define QCC_CODEGEN_CUDA_ELEMENTS_H

#include "codegen/cuda/ptx.h"

enum { GPU_LONGEST_RUN = 16 };

/* Neighbouring elements. Their number is a power of two, and the address is aligned to their size
 * in all, or to PTX_CHUNK. */
typedef struct gpu_run {
    cg_value address;
    qcc_dtype dtype;
    int count;
    cg_value when; /* See ptx.h. */
    cg_value fill; /* The word that a read gives without `when`. */
} gpu_run;

void gpu_read(cg_builder *b, gpu_run run, cg_value *values);
void gpu_write(cg_builder *b, gpu_run run, const cg_value *values);

/* The word that holds the low bytes of these four. */
cg_value gpu_pack_bytes(cg_builder *b, const cg_value words[4]);
/* The value of the lane whose number is this one's XOR `mask`. */
cg_value gpu_exchange(cg_builder *b, cg_value value, qcc_dtype dtype, int mask);

#endif
