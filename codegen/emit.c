#include "codegen/emit.h"

#include <assert.h>
#include <llvm-c/DebugInfo.h>
#include <string.h>

enum { WIDEST = 64, MOST_ARGS = 4 };

static void dispose_context(void *context)
{
    LLVMContextDispose(context); /* This frees the module too. */
}

static void dispose_builder(void *builder)
{
    LLVMDisposeBuilder(builder);
}

static LLVMBuilderRef new_builder(ir_arena *arena, LLVMContextRef llvm)
{
    void **builder = ir_arena_defer(arena, dispose_builder);
    *builder = LLVMCreateBuilderInContext(llvm);
    return *builder;
}

cg_builder *cg_builder_new(ir_arena *arena, const cg_target *target)
{
    void **context = ir_arena_defer(arena, dispose_context);
    LLVMContextRef llvm = *context = LLVMContextCreate();
    cg_builder *b = IR_NEW(arena, cg_builder);
    *b = (cg_builder){.arena = arena,
                      .target = target,
                      .llvm = llvm,
                      .module = LLVMModuleCreateWithNameInContext("qcc", llvm)};
    b->ir = new_builder(arena, llvm);
    b->entry = new_builder(arena, llvm);
    LLVMSetTarget(b->module, target->triple);
    LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(target->machine);
    LLVMSetModuleDataLayout(b->module, layout);
    LLVMDisposeTargetData(layout);
    b->i1 = LLVMInt1TypeInContext(llvm);
    b->i8 = LLVMInt8TypeInContext(llvm);
    b->i16 = LLVMInt16TypeInContext(llvm);
    b->i32 = LLVMInt32TypeInContext(llvm);
    b->i64 = LLVMInt64TypeInContext(llvm);
    b->f32 = LLVMFloatTypeInContext(llvm);
    b->f64 = LLVMDoubleTypeInContext(llvm);
    b->pointer = LLVMPointerTypeInContext(llvm, 0);
    return b;
}

static LLVMBasicBlockRef new_block(cg_builder *b, const char *name)
{
    return LLVMAppendBasicBlockInContext(b->llvm, b->function, name);
}

rt_function cg_export(cg_builder *b, const char *name)
{
    IR_PUSH(b->arena, b->exports, name);
    return b->exports.count;
}

LLVMAttributeRef cg_attribute(const cg_builder *b, const char *name)
{
    return LLVMCreateEnumAttribute(b->llvm, LLVMGetEnumAttributeKindForName(name, strlen(name)), 0);
}

const char *cg_begin_function(cg_builder *b, const char *stem, cg_type result, int param_count)
{
    cg_type params[] = {b->pointer, b->pointer};
    assert(param_count <= RT_COUNT(params));
    result = result ? result : LLVMVoidTypeInContext(b->llvm);
    cg_type type = LLVMFunctionType(result, params, (unsigned)param_count, false);
    b->function = LLVMAddFunction(b->module, ir_format(b->arena, "qcc.%s", stem), type);
    LLVMAddAttributeAtIndex(b->function, (LLVMAttributeIndex)LLVMAttributeFunctionIndex,
                            cg_attribute(b, "nounwind"));
    LLVMAddTargetDependentFunctionAttr(
        b->function, "tune-cpu",
        ir_strndup(b->arena, b->target->cpu, strcspn(b->target->cpu, "+")));
    LLVMBasicBlockRef variables = new_block(b, "variables"), body = new_block(b, "body");
    LLVMPositionBuilderAtEnd(b->entry, variables);
    LLVMPositionBuilderBefore(b->entry, LLVMBuildBr(b->entry, body));
    LLVMPositionBuilderAtEnd(b->ir, body);
    size_t length;
    const char *name = LLVMGetValueName2(b->function, &length);
    return ir_strndup(b->arena, name, length);
}

cg_value cg_param(const cg_builder *b, int index)
{
    return LLVMGetParam(b->function, (unsigned)index);
}

void cg_return(cg_builder *b, cg_value value)
{
    if (value)
        LLVMBuildRet(b->ir, value);
    else
        LLVMBuildRetVoid(b->ir);
}

/* ---- Types and constants ---- */

cg_type cg_scalar_type(const cg_builder *b, qcc_dtype dtype)
{
    const cg_type types[RT_DTYPE_COUNT] = {
        [QCC_F32] = b->f32, [QCC_I8] = b->i8,   [QCC_U8] = b->i8,   [QCC_I32] = b->i32,
        [QCC_I64] = b->i64, [QCC_BOOL] = b->i1, [QCC_F64] = b->f64, [QCC_I16] = b->i16,
        [QCC_U16] = b->i16, [QCC_U32] = b->i32, [QCC_U64] = b->i64};
    return types[dtype];
}

cg_type cg_vector(cg_type element, int width)
{
    return width ? LLVMVectorType(element, (unsigned)width) : element;
}

static int width_of(cg_type type)
{
    return LLVMGetTypeKind(type) == LLVMVectorTypeKind ? (int)LLVMGetVectorSize(type) : 0;
}

int cg_width(cg_value value)
{
    return width_of(LLVMTypeOf(value));
}

cg_value cg_int(cg_type type, int64_t value)
{
    int width = width_of(type);
    if (!width)
        return LLVMConstInt(type, (unsigned long long)value, value < 0);
    cg_value lanes[WIDEST];
    for (int i = 0; i < width; i++)
        lanes[i] = cg_int(LLVMGetElementType(type), value);
    return LLVMConstVector(lanes, (unsigned)width);
}

cg_value cg_i64(const cg_builder *b, int64_t value)
{
    return cg_int(b->i64, value);
}

cg_value cg_lane_numbers(const cg_builder *b, int width)
{
    cg_value lanes[WIDEST];
    for (int i = 0; i < width; i++)
        lanes[i] = cg_i64(b, i);
    return LLVMConstVector(lanes, (unsigned)width);
}

/* ---- Arithmetic ---- */

cg_value cg_add(cg_builder *b, cg_value x, cg_value y)
{
    return LLVMBuildAdd(b->ir, x, y, "");
}

cg_value cg_sub(cg_builder *b, cg_value x, cg_value y)
{
    return LLVMBuildSub(b->ir, x, y, "");
}

cg_value cg_mul(cg_builder *b, cg_value x, cg_value y)
{
    return LLVMBuildMul(b->ir, x, y, "");
}

cg_value cg_scale(cg_builder *b, cg_value x, int64_t factor)
{
    return factor == 1 ? x : cg_mul(b, x, cg_int(LLVMTypeOf(x), factor));
}

cg_value cg_compare(cg_builder *b, LLVMIntPredicate predicate, cg_value x, cg_value y)
{
    return LLVMBuildICmp(b->ir, predicate, x, y, "");
}

cg_value cg_select(cg_builder *b, cg_value condition, cg_value x, cg_value y)
{
    return LLVMBuildSelect(b->ir, condition, x, y, "");
}

cg_value cg_bitcast(cg_builder *b, cg_value x, cg_type type)
{
    return LLVMBuildBitCast(b->ir, x, type, "");
}

cg_value cg_intrinsic(cg_builder *b, const char *name, const cg_type *types, int type_count,
                      const cg_value *args, int arg_count)
{
    unsigned id = LLVMLookupIntrinsicID(name, strlen(name));
    assert(id && arg_count <= MOST_ARGS);
    cg_value function =
        LLVMGetIntrinsicDeclaration(b->module, id, (cg_type *)types, (size_t)type_count);
    cg_type type = LLVMGlobalGetValueType(function), params[MOST_ARGS];
    cg_value cast[MOST_ARGS];
    assert(LLVMCountParamTypes(type) == (unsigned)arg_count);
    LLVMGetParamTypes(type, params);
    /* Versions of LLVM spell the operands of some intrinsics as different vectors of one size. */
    for (int i = 0; i < arg_count; i++)
        cast[i] = cg_bitcast(b, args[i], params[i]);
    return LLVMBuildCall2(b->ir, type, function, cast, (unsigned)arg_count, "");
}

/* ---- Vectors ---- */

cg_value cg_shuffle(cg_builder *b, cg_value x, cg_value y, const int *lanes, int count)
{
    cg_value mask[WIDEST];
    for (int i = 0; i < count; i++)
        mask[i] = cg_int(b->i32, lanes[i]);
    return LLVMBuildShuffleVector(b->ir, x, y, LLVMConstVector(mask, (unsigned)count), "");
}

cg_value cg_lanes(cg_builder *b, cg_value x, int first, int stride, int count)
{
    int lanes[WIDEST];
    for (int i = 0; i < count; i++)
        lanes[i] = first + i * stride;
    return cg_shuffle(b, x, LLVMGetPoison(LLVMTypeOf(x)), lanes, count);
}

cg_value cg_splat(cg_builder *b, cg_value scalar, int width)
{
    if (!width)
        return scalar;
    cg_value empty = LLVMGetPoison(cg_vector(LLVMTypeOf(scalar), width));
    return cg_lanes(b, LLVMBuildInsertElement(b->ir, empty, scalar, cg_i64(b, 0), ""), 0, 0, width);
}

/* ---- Memory ---- */

cg_value cg_offset(cg_builder *b, cg_value pointer, cg_value bytes)
{
    return LLVMBuildGEP2(b->ir, b->i8, pointer, &bytes, 1, "");
}

cg_value cg_offset_by(cg_builder *b, cg_value pointer, int64_t bytes)
{
    return bytes ? cg_offset(b, pointer, cg_i64(b, bytes)) : pointer;
}

cg_value cg_load(cg_builder *b, cg_type type, cg_value pointer)
{
    cg_value value = LLVMBuildLoad2(b->ir, type, pointer, "");
    LLVMSetAlignment(value, 1);
    return value;
}

void cg_store(cg_builder *b, cg_value value, cg_value pointer)
{
    LLVMSetAlignment(LLVMBuildStore(b->ir, value, pointer), 1);
}

cg_value cg_in_memory(cg_builder *b, cg_value constant)
{
    cg_value global = LLVMAddGlobal(b->module, LLVMTypeOf(constant), "");
    LLVMSetInitializer(global, constant);
    LLVMSetGlobalConstant(global, true);
    LLVMSetLinkage(global, LLVMPrivateLinkage);
    return global;
}

static void prefetch(cg_builder *b, cg_value pointer, int nearness)
{
    cg_value read = cg_int(b->i32, 0), data = cg_int(b->i32, 1);
    cg_intrinsic(b, "llvm.prefetch", CG_TYPES(b->pointer),
                 CG_ARGS(pointer, read, cg_int(b->i32, nearness), data));
}

void cg_prefetch(cg_builder *b, cg_value pointer)
{
    prefetch(b, pointer, 3);
}

void cg_prefetch_far(cg_builder *b, cg_value pointer)
{
    prefetch(b, pointer, 2);
}

/* ---- Variables and control ---- */

cg_var cg_var_new(cg_builder *b, cg_value initial)
{
    cg_var var = {LLVMTypeOf(initial), LLVMBuildAlloca(b->entry, LLVMTypeOf(initial), "")};
    cg_set(b, var, initial);
    return var;
}

cg_value cg_get(cg_builder *b, cg_var var)
{
    return LLVMBuildLoad2(b->ir, var.type, var.address, "");
}

void cg_set(cg_builder *b, cg_var var, cg_value value)
{
    LLVMBuildStore(b->ir, value, var.address);
}

static cg_scope enter_if(cg_builder *b, const char *name, cg_value condition)
{
    cg_scope scope = {.open = true, .head = new_block(b, name)};
    scope.exit = new_block(b, "");
    LLVMBuildCondBr(b->ir, condition, scope.head, scope.exit);
    LLVMPositionBuilderAtEnd(b->ir, scope.head);
    return scope;
}

static void leave(cg_builder *b, cg_scope *scope)
{
    LLVMMoveBasicBlockAfter(scope->exit, LLVMGetInsertBlock(b->ir));
    LLVMPositionBuilderAtEnd(b->ir, scope->exit);
    scope->open = false;
}

cg_scope cg_begin_if(cg_builder *b, cg_value condition)
{
    return enter_if(b, "then", condition);
}

void cg_end_if(cg_builder *b, cg_scope *scope)
{
    if (!LLVMGetBasicBlockTerminator(LLVMGetInsertBlock(b->ir)))
        LLVMBuildBr(b->ir, scope->exit);
    leave(b, scope);
}

/* The loop's test is at the bottom, since no LLVM pass runs that would move it there. */
cg_scope cg_begin_loop(cg_builder *b, const char *name, cg_value begin, cg_value end, int64_t step)
{
    cg_var counter = cg_var_new(b, begin);
    cg_scope loop = enter_if(b, name, cg_compare(b, LLVMIntSLT, begin, end));
    loop.counter = counter;
    loop.end = end;
    loop.step = step;
    loop.index = cg_get(b, counter);
    return loop;
}

/* LLVM knows a loop's options by a node whose first item is itself. */
static void forbid_unrolling(cg_builder *b, cg_value branch)
{
    const char *const option = "llvm.loop.unroll.disable", *const kind = "llvm.loop";
    LLVMMetadataRef name = LLVMMDStringInContext2(b->llvm, option, strlen(option));
    LLVMMetadataRef items[] = {LLVMTemporaryMDNode(b->llvm, NULL, 0),
                               LLVMMDNodeInContext2(b->llvm, &name, 1)};
    LLVMMetadataRef options = LLVMMDNodeInContext2(b->llvm, items, RT_COUNT(items));
    LLVMMetadataReplaceAllUsesWith(items[0], options);
    LLVMSetMetadata(branch, LLVMGetMDKindIDInContext(b->llvm, kind, (unsigned)strlen(kind)),
                    LLVMMetadataAsValue(b->llvm, options));
}

void cg_end_loop(cg_builder *b, cg_scope *loop)
{
    cg_value next = LLVMBuildNSWAdd(b->ir, loop->index, cg_int(loop->counter.type, loop->step), "");
    cg_set(b, loop->counter, next);
    cg_value branch =
        LLVMBuildCondBr(b->ir, cg_compare(b, LLVMIntSLT, next, loop->end), loop->head, loop->exit);
    if (loop->stays_rolled)
        forbid_unrolling(b, branch);
    leave(b, loop);
}
