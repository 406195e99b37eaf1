/* The instructions of AMX. Its eight registers are each used as 16 rows of 64 bytes. For an
 * emulated target they are arrays on the stack, and each instruction is a loop that follows Intel's
 * manual. */
#ifndef QCC_CODEGEN_CPU_TILES_AMX_INSTRUCTIONS_H
#define QCC_CODEGEN_CPU_TILES_AMX_INSTRUCTIONS_H

#include "codegen/cpu/tiles/tiles.h"

enum { CG_AMX_REGISTERS = 8, CG_AMX_ROWS = 16, CG_AMX_BYTES = CG_AMX_ROWS * RT_AMX_DEPTH };

typedef struct cg_amx {
    cg_builder *b;
    cg_value registers; /* The stack array that stands for the registers; NULL unless emulated. */
} cg_amx;

/* A thread must set the registers' shapes before it uses them, and should release them
 * afterwards. */
cg_amx cg_begin_amx(cg_builder *b);
void cg_end_amx(const cg_amx *amx);

void cg_amx_zero(const cg_amx *amx, int tile);
void cg_amx_load(const cg_amx *amx, int tile, cg_value address, cg_value pitch);
void cg_amx_store(const cg_amx *amx, int tile, cg_value address, cg_value pitch);
/* sums[m][n] += the products of the u8 quad codes[m][k] and the i8 quad weights[k][n], for all k.
 */
void cg_amx_multiply(const cg_amx *amx, int sums, int codes, int weights);

#endif
