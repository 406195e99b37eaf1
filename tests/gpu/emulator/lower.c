#include "tests/gpu/emulator/lower.h"

#include "tests/gpu/emulator/block.h"
#include "tests/gpu/emulator/handles.h"
#include "tests/gpu/emulator/memory.h"

#include <ctype.h>
#include <llvm-c/Core.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    LLVMContextRef context;
    LLVMBuilderRef builder;
    LLVMTypeRef word_type;
    LLVMValueRef words; /* the current function's array of operands */
    emu_instruction **instructions;
} lowering;

/* One inline assembly statement. Its registers, $0 and up, are the outputs and then the inputs. */
typedef struct {
    LLVMValueRef call;
    emu_syntax syntax;
    int output_count;
    LLVMValueRef values[EMU_MAX_REGISTERS]; /* on entry; NULL for an output that is not tied */
} statement;

static bool bind_registers(statement *s, const char *constraints)
{
    unsigned input = 0;
    for (int n = 0; *constraints && *constraints != '~'; n++) {
        if (n == EMU_MAX_REGISTERS)
            return false;
        if (*constraints == '=')
            s->output_count++;
        else
            s->values[n] = LLVMGetOperand(s->call, input++);
        if (isdigit((unsigned char)*constraints))
            s->values[strtol(constraints, NULL, 10)] = s->values[n];
        constraints += strcspn(constraints, ",");
        constraints += *constraints == ',';
    }
    return true;
}

static LLVMValueRef constant(const lowering *l, uint64_t value)
{
    return LLVMConstInt(l->word_type, value, false);
}

static LLVMValueRef word_place(const lowering *l, int position)
{
    LLVMValueRef index = constant(l, position);
    return LLVMBuildGEP2(l->builder, l->word_type, l->words, &index, 1, "");
}

static LLVMValueRef to_word(const lowering *l, LLVMValueRef value)
{
    if (LLVMGetTypeKind(LLVMTypeOf(value)) == LLVMFloatTypeKind)
        value = LLVMBuildBitCast(l->builder, value, LLVMInt32TypeInContext(l->context), "");
    return LLVMBuildZExtOrBitCast(l->builder, value, l->word_type, "");
}

/* NULL if the word need not be set. */
static LLVMValueRef initial_word(const lowering *l, const statement *s, emu_operand operand)
{
    if (operand.reg == EMU_NO_REGISTER)
        return constant(l, operand.literal);
    if (s->values[operand.reg])
        return to_word(l, s->values[operand.reg]);
    return s->syntax.predicate == EMU_NO_REGISTER ? NULL : constant(l, EMU_JUNK_WORD);
}

static void emit_execute(const lowering *l, const statement *s, const emu_instruction *instruction)
{
    for (int i = 0; i < s->syntax.operand_count; i++) {
        LLVMValueRef word = initial_word(l, s, s->syntax.operands[i]);
        if (word)
            LLVMBuildStore(l->builder, word, word_place(l, i));
    }
    int predicate = s->syntax.predicate;
    LLVMValueRef arguments[] = {
        constant(l, (uintptr_t)instruction),
        l->words,
        predicate == EMU_NO_REGISTER ? constant(l, true) : to_word(l, s->values[predicate]),
    };
    LLVMTypeRef pointer = LLVMTypeOf(l->words), types[] = {l->word_type, pointer, l->word_type};
    LLVMTypeRef type = LLVMFunctionType(LLVMVoidTypeInContext(l->context), types, 3, false);
    LLVMValueRef callee = LLVMConstIntToPtr(constant(l, (uintptr_t)emu_execute), pointer);
    LLVMBuildCall2(l->builder, type, callee, arguments, 3, "");
}

/* An output that the text does not name keeps the value that is tied to it. */
static LLVMValueRef read_output(const lowering *l, const statement *s, int reg, LLVMTypeRef type)
{
    for (int i = 0; i < s->syntax.operand_count; i++)
        if (s->syntax.operands[i].reg == reg) /* The host is little-endian. */
            return LLVMBuildLoad2(l->builder, type, word_place(l, i), "");
    return s->values[reg] ? s->values[reg] : LLVMGetUndef(type);
}

static void replace(LLVMValueRef instruction, LLVMValueRef value)
{
    LLVMReplaceAllUsesWith(instruction, value);
    LLVMInstructionEraseFromParent(instruction);
}

/* Hands the outputs straight to their users, since LLVM's fast code generator avoids structs. */
static void replace_struct(const lowering *l, const statement *s)
{
    LLVMTypeRef type = LLVMTypeOf(s->call);
    LLVMValueRef outputs[EMU_MAX_REGISTERS];
    for (int i = 0; i < s->output_count; i++)
        outputs[i] = read_output(l, s, i, LLVMStructGetTypeAtIndex(type, i));
    for (LLVMUseRef use = LLVMGetFirstUse(s->call), next; use; use = next) {
        next = LLVMGetNextUse(use);
        LLVMValueRef user = LLVMGetUser(use);
        if (LLVMIsAExtractValueInst(user))
            replace(user, outputs[LLVMGetIndices(user)[0]]);
    }
    LLVMValueRef whole = LLVMGetUndef(type);
    for (int i = 0; i < s->output_count && LLVMGetFirstUse(s->call); i++)
        whole = LLVMBuildInsertValue(l->builder, whole, outputs[i], i, "");
    replace(s->call, whole);
}

static bool lower_statement(const lowering *l, LLVMValueRef call)
{
    size_t length;
    LLVMValueRef assembly = LLVMGetCalledValue(call);
    const char *text = LLVMGetInlineAsmAsmString(assembly, &length);
    statement s = {.call = call};
    emu_instruction parsed;
    if (!bind_registers(&s, LLVMGetInlineAsmConstraintString(assembly, &length)) ||
        !emu_parse_instruction(text, &s.syntax, &parsed)) {
        fprintf(stderr, "emulated GPU: unknown instruction, or wrong operands: %s\n", text);
        return false;
    }
    parsed.next = *l->instructions;
    *l->instructions = memcpy(emu_must(malloc(sizeof parsed)), &parsed, sizeof parsed);

    LLVMPositionBuilderBefore(l->builder, call);
    emit_execute(l, &s, *l->instructions);
    if (s.output_count == 0)
        LLVMInstructionEraseFromParent(call);
    else if (s.output_count == 1)
        replace(call, read_output(l, &s, 0, LLVMTypeOf(call)));
    else
        replace_struct(l, &s);
    return true;
}

static bool lower_block(const lowering *l, LLVMBasicBlockRef block)
{
    /* Lowering erases the users of a call too, so only an earlier instruction is a safe place. */
    LLVMValueRef done = NULL, next;
    while ((next = done ? LLVMGetNextInstruction(done) : LLVMGetFirstInstruction(block))) {
        if (!LLVMIsACallInst(next) || !LLVMIsAInlineAsm(LLVMGetCalledValue(next)))
            done = next;
        else if (!lower_statement(l, next))
            return false;
    }
    return true;
}

static bool lower_function(lowering *l, LLVMValueRef function)
{
    LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function);
    if (!block)
        return true;
    LLVMPositionBuilderBefore(l->builder, LLVMGetFirstInstruction(block));
    l->words = LLVMBuildAlloca(l->builder, LLVMArrayType2(l->word_type, EMU_MAX_OPERANDS), "");
    while (block && lower_block(l, block))
        block = LLVMGetNextBasicBlock(block);
    return !block;
}

bool emu_lower_assembly(LLVMModuleRef module, emu_instruction **instructions)
{
    LLVMContextRef context = LLVMGetModuleContext(module);
    lowering l = {
        .context = context,
        .builder = LLVMCreateBuilderInContext(context),
        .word_type = LLVMInt64TypeInContext(context),
        .instructions = instructions,
    };
    LLVMValueRef function = LLVMGetFirstFunction(module);
    while (function && lower_function(&l, function))
        function = LLVMGetNextFunction(function);
    LLVMDisposeBuilder(l.builder);
    return !function;
}
