/* The GPU's own instructions. Each is one line of PTX as inline assembly, and so is every access to
 * memory. LLVM does only the arithmetic and the control flow between them, so the kernels do not
 * depend on which intrinsics its version has.
 *
 * An address is an i64 in global memory, or an i32 in the block's shared memory. Data moves as i32
 * words. A `when` is an i1 that must hold for the instruction to run, or NULL for always. */
#ifndef QCC_CODEGEN_CUDA_PTX_H
#define QCC_CODEGEN_CUDA_PTX_H

#include "codegen/emit.h"

enum {
    PTX_WARP = 32,  /* The threads that run in lockstep. */
    PTX_CHUNK = 16, /* The most bytes that a thread moves at once. */
    PTX_CHUNK_WORDS = PTX_CHUNK / 4,
};

cg_value ptx_thread_number(cg_builder *b);
cg_value ptx_block_number(cg_builder *b);
/* The address at which the block's shared memory starts: a multiple of 1024. */
cg_value ptx_shared_memory(cg_builder *b);

/* ---- Memory. `bytes` is a power of two up to PTX_CHUNK, to which addresses are aligned. ---- */

/* Where `when` is false, a load leaves each word with the value that it had on entry. */
void ptx_load(cg_builder *b, cg_value address, int bytes, cg_value when, cg_value *words);
void ptx_store(cg_builder *b, cg_value address, int bytes, cg_value when, const cg_value *words);
/* Atomically stores `value` if the word at `address` is 0, and returns what the word was. */
cg_value ptx_claim(cg_builder *b, cg_value address, cg_value value);
/* Starts to bring a line of global memory into the second-level cache. */
void ptx_prefetch(cg_builder *b, cg_value address);

/* Starts a copy of at least 4 bytes from global to shared memory. Unless `inside` holds, it reads
 * nothing, and writes the word `fill` all over. */
void ptx_start_copy(cg_builder *b, cg_value shared, cg_value global, int bytes, cg_value inside,
                    cg_value fill);
/* Committing closes a group of this thread's copies. Awaiting waits until at most `pending` groups
 * are left. */
void ptx_commit_copies(cg_builder *b);
void ptx_await_copies(cg_builder *b, int pending);

/* ---- Threads ---- */

/* Waits for all the block's threads, whose stores to shared memory can then be read. */
void ptx_barrier(cg_builder *b);
/* Gets `word` from the lane whose number is this lane's XOR `mask`. */
cg_value ptx_exchange(cg_builder *b, cg_value word, int mask);
/* From sm_90 on: waits for the previous kernel to end, and then lets the next one start. */
void ptx_follow_last_kernel(cg_builder *b);

/* ---- Arithmetic ---- */

/* Rounds f32 to i32, with ties to even. */
cg_value ptx_round(cg_builder *b, cg_value x);
/* Each hexadecimal digit of `choice` picks a byte: 0 to 3 are those of x, and 4 to 7 those of y. */
cg_value ptx_pick_bytes(cg_builder *b, cg_value x, cg_value y, int choice);

/* ---- Tensor cores. They multiply u8 by i8, 32 deep at a time, into exact i32 sums. ---- */

/* Reads four matrices of 8 rows of 16 bytes. Lane 8m + r gives the address of row r of matrix m,
 * and lane 4r + q gets word q of that row in words[m]. */
void ptx_load_matrices(cg_builder *b, cg_value row, cg_value words[4]);
/* A warp adds a 16 x 32 by 32 x 8 product to its sums. Lane 4r + q has in `left` word q of the rows
 * r and r + 8, and then word q + 4 of both; in `right` the words q and q + 4 of column r; and in
 * `sums` the columns 2q and 2q + 1 of row r, and then those of row r + 8. */
void ptx_multiply(cg_builder *b, cg_value sums[4], const cg_value left[4], const cg_value right[2]);

/* On sm_90a, four warps together start a 64 x 32 by 32 x `columns` product of matrices in shared
 * memory, given by descriptors. Each warp gets 16 rows of the sums, in fours as ptx_multiply has
 * them. */
void ptx_start_wide_multiply(cg_builder *b, cg_value *sums, int columns, cg_value left,
                             cg_value right);
/* Begin stands before a series of wide multiplies. Commit and await stand after it, and only then
 * are the sums valid. */
void ptx_begin_wide_multiplies(cg_builder *b, cg_value *sums, int columns);
void ptx_commit_wide_multiplies(cg_builder *b);
void ptx_await_wide_multiplies(cg_builder *b, cg_value *sums, int columns);
/* Must come before the barrier that hands this thread's stores and copies to wide multiplies. */
void ptx_publish_to_wide_multiplies(cg_builder *b);

#endif
