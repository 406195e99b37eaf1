/* A thread's runs of elements in memory. A value is an LLVM scalar of the element's own type. */
#ifndef QCC_CODEGEN_CUDA_ELEMENTS_H
#define QCC_CODEGEN_CUDA_ELEMENTS_H

#include "codegen/cuda/ptx.h"

enum { GPU_LONGEST_RUN = 16 };

/* A *run* of neighbouring elements. Their number is a power of two, and the address is aligned to
 * their total size, or to PTX_CHUNK. */
typedef struct gpu_run {
    cg_value address;
    qcc_dtype dtype;
    int count;
    cg_value when; /* The condition for the access, or NULL for always. */
    cg_value fill; /* The word that a read gives where `when` is false. */
} gpu_run;

void gpu_read(cg_builder *b, gpu_run run, cg_value *values);
void gpu_write(cg_builder *b, gpu_run run, const cg_value *values);

/* One word made of the low bytes of four words. */
cg_value gpu_pack_bytes(cg_builder *b, const cg_value words[4]);
/* Gets `value` from the lane whose number is this lane's XOR `mask`. */
cg_value gpu_exchange(cg_builder *b, cg_value value, qcc_dtype dtype, int mask);

#endif
