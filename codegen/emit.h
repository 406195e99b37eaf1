/* A thin layer of loops, variables and vectors over LLVM's builder.
 *
 * CG_FOR loops in the generated code, while `for` unrolls. C leaves the order of arguments open, so
 * nest at most one emitting call in another. */
#ifndef QCC_CODEGEN_EMIT_H
#define QCC_CODEGEN_EMIT_H

#include "codegen/target.h"

#include <llvm-c/Core.h>

typedef LLVMValueRef cg_value;
typedef LLVMTypeRef cg_type;

typedef struct cg_builder {
    ir_arena *arena;
    const cg_target *target;
    LLVMContextRef llvm;
    LLVMModuleRef module;
    LLVMBuilderRef ir, entry; /* `entry` puts variables in the function's first block. */
    cg_value function;
    cg_type i1, i8, i16, i32, i64, f32, f64, pointer;
    IR_LIST(const char *) exports; /* The functions that plans call, by rt_function less 1. */
    int kernel_count; /* The number of GPU kernels so far, which goes into their names. */
    bool standalone;  /* Whether the code is for an object, which has each weight in one form. */
} cg_builder;

/* Makes a builder, whose LLVM objects are freed with the arena. */
cg_builder *cg_builder_new(ir_arena *arena, const cg_target *target);

/* Starts a function whose parameters are pointers. Returns its unique name, which is made from
 * `stem`. */
const char *cg_begin_function(cg_builder *b, const char *stem, cg_type result, int param_count);
/* Lets plans call the named function, and returns its number. */
rt_function cg_export(cg_builder *b, const char *name);
/* One of LLVM's attributes that has no value, such as "nounwind". */
LLVMAttributeRef cg_attribute(const cg_builder *b, const char *name);
cg_value cg_param(const cg_builder *b, int index);
/* `value` is NULL in a function with no result. */
void cg_return(cg_builder *b, cg_value value);

/* ---- Types and constants ---- */

/* The LLVM type of an element. A bool is one bit, though a byte in memory. */
cg_type cg_scalar_type(const cg_builder *b, qcc_dtype dtype);
/* A vector type; or for a width of 0, the element's own type. */
cg_type cg_vector(cg_type element, int width);
int cg_width(cg_value value);
cg_value cg_i64(const cg_builder *b, int64_t value);
/* An integer, or a vector with it in every lane. */
cg_value cg_int(cg_type type, int64_t value);
/* The i64 vector 0, 1, ..., width - 1. */
cg_value cg_lane_numbers(const cg_builder *b, int width);

/* ---- Arithmetic ---- */

cg_value cg_add(cg_builder *b, cg_value x, cg_value y);
cg_value cg_sub(cg_builder *b, cg_value x, cg_value y);
cg_value cg_mul(cg_builder *b, cg_value x, cg_value y);
cg_value cg_scale(cg_builder *b, cg_value x, int64_t factor);
cg_value cg_compare(cg_builder *b, LLVMIntPredicate predicate, cg_value x, cg_value y);
cg_value cg_select(cg_builder *b, cg_value condition, cg_value x, cg_value y);
cg_value cg_bitcast(cg_builder *b, cg_value x, cg_type type);
/* Calls an intrinsic, which is overloaded on `types`. */
cg_value cg_intrinsic(cg_builder *b, const char *name, const cg_type *types, int type_count,
                      const cg_value *args, int arg_count);
#define CG_TYPES(...) (const cg_type[]){__VA_ARGS__}, RT_COUNT(((const cg_type[]){__VA_ARGS__}))
#define CG_ARGS(...) (const cg_value[]){__VA_ARGS__}, RT_COUNT(((const cg_value[]){__VA_ARGS__}))

/* ---- Vectors ---- */

cg_value cg_splat(cg_builder *b, cg_value scalar, int width);
/* Picks lanes by number, where the lanes of `y` follow those of `x`. */
cg_value cg_shuffle(cg_builder *b, cg_value x, cg_value y, const int *lanes, int count);
/* `count` lanes of `x` from `first` on, `stride` apart. */
cg_value cg_lanes(cg_builder *b, cg_value x, int first, int stride, int count);

/* ---- Memory. Nothing need be aligned. ---- */

cg_value cg_offset(cg_builder *b, cg_value pointer, cg_value bytes);
cg_value cg_offset_by(cg_builder *b, cg_value pointer, int64_t bytes);
cg_value cg_load(cg_builder *b, cg_type type, cg_value pointer);
void cg_store(cg_builder *b, cg_value value, cg_value pointer);
/* The address of a read-only copy of a constant. */
cg_value cg_in_memory(cg_builder *b, cg_value constant);
/* cg_prefetch fetches into the first-level cache, and cg_prefetch_far only into the second. */
void cg_prefetch(cg_builder *b, cg_value pointer);
void cg_prefetch_far(cg_builder *b, cg_value pointer);
/* Loads a field of one of the structures in runtime/abi.h. */
#define CG_FIELD(b, type, base, structure, field) \
    cg_load(b, (b)->type, cg_offset_by(b, base, offsetof(structure, field)))

/* ---- Variables, which mem2reg turns into registers ---- */

typedef struct cg_var {
    cg_type type;
    cg_value address;
} cg_var;

cg_var cg_var_new(cg_builder *b, cg_value initial);
cg_value cg_get(cg_builder *b, cg_var var);
void cg_set(cg_builder *b, cg_var var, cg_value value);

/* ---- Control ---- */

typedef struct cg_scope {
    cg_value index;
    bool open;
    bool stays_rolled; /* The body sets this to keep a GPU's assembler from unrolling the loop. */
    cg_var counter;
    cg_value end;
    int64_t step;
    LLVMBasicBlockRef head, exit;
} cg_scope;

/* i.index runs from `begin` while it is below `end`. The body may set another i.end. */
#define CG_FOR(b, i, begin, end, step) \
    for (cg_scope i = cg_begin_loop(b, #i, begin, end, step); i.open; cg_end_loop(b, &i))
#define CG_IF(b, condition) \
    for (cg_scope scope = cg_begin_if(b, condition); scope.open; cg_end_if(b, &scope))

cg_scope cg_begin_loop(cg_builder *b, const char *name, cg_value begin, cg_value end, int64_t step);
void cg_end_loop(cg_builder *b, cg_scope *loop);
cg_scope cg_begin_if(cg_builder *b, cg_value condition);
void cg_end_if(cg_builder *b, cg_scope *scope);

#endif
