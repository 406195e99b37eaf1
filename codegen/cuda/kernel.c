#include "codegen/cuda/kernel.h"

#include <string.h>

void gpu_begin_kernel(gpu_kernel *k, int threads, int resident_blocks)
{
    cg_begin_function(k->b, "draft", NULL, 0);
    k->threads = threads;
    k->resident_blocks = resident_blocks;
    k->thread = ptx_thread_number(k->b);
    /* Emits in the first basic block, so that these values are valid everywhere. */
    cg_builder top = *k->b;
    top.ir = top.entry;
    k->block = ptx_block_number(&top);
    k->sibling = gpu_split_off(&top, &k->block, gpu_int(&top, k->siblings));
}

/* LLVM reads a kernel's bounds from the module's metadata up to version 20, and then from an
 * attribute. */
static void annotate(const gpu_kernel *k, const char *key, int value)
{
    cg_builder *b = k->b;
    LLVMMetadataRef items[] = {LLVMValueAsMetadata(b->function),
                               LLVMMDStringInContext2(b->llvm, key, strlen(key)),
                               LLVMValueAsMetadata(gpu_int(b, value))};
    LLVMAddNamedMetadataOperand(
        b->module, "nvvm.annotations",
        LLVMMetadataAsValue(b->llvm, LLVMMDNodeInContext2(b->llvm, items, RT_COUNT(items))));
    LLVMAddTargetDependentFunctionAttr(
        b->function, ir_format(b->arena, "nvvm.%s", strcmp(key, "maxntidx") == 0 ? "maxntid" : key),
        ir_format(b->arena, "%d", value));
}

/* A function's type cannot change, so the draft's body moves to one that has the parameters. */
const char *gpu_end_kernel(gpu_kernel *k, const char *stem)
{
    cg_builder *b = k->b;
    cg_value draft = b->function;
    cg_return(b, NULL);
    k->blocks = ir_dim_affine(k->ctx, k->blocks, k->siblings, 0);
    cg_type *types = IR_ARRAY(b->arena, cg_type, k->parameters.count);
    for (int i = 0; i < k->parameters.count; i++)
        types[i] = b->i64;
    cg_type type = LLVMFunctionType(LLVMVoidTypeInContext(b->llvm), types,
                                    (unsigned)k->parameters.count, false);
    const char *name = ir_format(b->arena, "qcc_%s", stem);
    b->function = LLVMAddFunction(b->module, name, type);
    LLVMSetFunctionCallConv(b->function, LLVMPTXKernelCallConv);
    for (LLVMBasicBlockRef block; (block = LLVMGetFirstBasicBlock(draft));) {
        LLVMRemoveBasicBlockFromParent(block);
        LLVMAppendExistingBasicBlock(b->function, block);
    }
    LLVMDeleteFunction(draft);
    for (int i = 0; i < k->parameters.count; i++) {
        LLVMReplaceAllUsesWith(k->stand_ins.items[i], cg_param(b, i));
        LLVMInstructionEraseFromParent(k->stand_ins.items[i]);
    }
    annotate(k, "maxntidx", k->threads);
    annotate(k, "minctasm", k->resident_blocks);
    return name;
}

/* ---- Parameters ---- */

static cg_value parameter(gpu_kernel *k, gpu_parameter wanted)
{
    cg_builder *b = k->b;
    for (int i = 0; i < k->parameters.count; i++)
        if (k->parameters.items[i].argument == wanted.argument &&
            k->parameters.items[i].size == wanted.size &&
            k->parameters.items[i].sibling == wanted.sibling)
            return k->stand_ins.items[i];
    cg_value stand_in = LLVMBuildFreeze(b->entry, LLVMGetPoison(b->i64), "");
    IR_PUSH(b->arena, k->parameters, wanted);
    IR_PUSH(b->arena, k->stand_ins, stand_in);
    return stand_in;
}

cg_value gpu_argument(gpu_kernel *k, int argument)
{
    LLVMBuilderRef top = k->b->entry;
    cg_value value = parameter(k, (gpu_parameter){argument});
    for (int i = 1; i < k->siblings; i++) {
        cg_value is_own = LLVMBuildICmp(top, LLVMIntEQ, k->sibling, gpu_int(k->b, i), "");
        value = LLVMBuildSelect(top, is_own,
                                parameter(k, (gpu_parameter){.argument = argument, .sibling = i}),
                                value, "");
    }
    return value;
}

cg_value gpu_wide_size(gpu_kernel *k, ir_dim size)
{
    return ir_dim_is_const(size) ? cg_i64(k->b, size->constant)
                                 : parameter(k, (gpu_parameter){-1, size});
}

cg_value gpu_size(gpu_kernel *k, ir_dim size)
{
    return LLVMBuildTrunc(k->b->entry, gpu_wide_size(k, size), k->b->i32, "");
}

/* ---- Tiles ---- */

bool gpu_is_multiple(ir_context *ctx, ir_dim size, int unit)
{
    return unit == 1 || ir_dim_is(ir_dim_mod(ctx, size, ir_dim_const(ctx, unit)), 0);
}

ir_dim gpu_tiles(ir_context *ctx, ir_dim size, int tile)
{
    return ir_dim_div(ctx, ir_dim_affine(ctx, size, 1, tile - 1), ir_dim_const(ctx, tile));
}

cg_value gpu_is_inside(gpu_kernel *k, cg_value index, ir_dim size, int tile)
{
    return gpu_is_multiple(k->ctx, size, tile) ? NULL : gpu_within(k->b, index, gpu_size(k, size));
}

cg_value gpu_reserve_shared(gpu_kernel *k, int bytes)
{
    int offset = k->shared_bytes;
    k->shared_bytes += (int)rt_round_up(bytes, PTX_CHUNK);
    return gpu_plus(k->b, ptx_shared_memory(k->b), offset);
}

void gpu_await_inputs(gpu_kernel *k)
{
    if (k->level->overlaps)
        ptx_follow_last_kernel(k->b);
}
