#include "tests/gpu/emulator/instruction.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SPACE " \t\n"
#define PUNCTUATION SPACE ",{}[]"

enum { MAX_NAME = 96 };

/* The readers advance `*text` past what they read. */
static bool read_operand(const char **text, emu_operand *operand)
{
    bool is_register = **text == '$';
    const char *digits = *text + is_register;
    char *end;
    uint64_t number = strtoull(digits, &end, 0);
    *text = end;
    *operand = is_register ? (emu_operand){.reg = (int)number}
                           : (emu_operand){.reg = EMU_NO_REGISTER, .literal = number};
    return end != digits && strchr(PUNCTUATION ";", *end) &&
           (!is_register || number < EMU_MAX_REGISTERS);
}

static bool read_predicate(const char **text, int *predicate)
{
    emu_operand operand = {.reg = EMU_NO_REGISTER};
    if (**text == '@') {
        ++*text;
        if (!read_operand(text, &operand))
            return false;
        *text += strspn(*text, SPACE);
    }
    *predicate = operand.reg;
    return true;
}

static void read_name(const char **text, char name[MAX_NAME], const char *separator)
{
    size_t used = strlen(name), length = strcspn(*text, PUNCTUATION ";");
    snprintf(name + used, MAX_NAME - used, "%s%.*s", separator, (int)length, *text);
    *text += length;
}

/* A special register becomes part of the name, as in "mov.u32 %tid.x". */
static bool read_operands(const char **text, char name[MAX_NAME], emu_syntax *syntax)
{
    syntax->operand_count = 0;
    for (;;) {
        *text += strspn(*text, PUNCTUATION);
        if (**text == ';')
            return true;
        if (**text == '%')
            read_name(text, name, " ");
        else if (syntax->operand_count == EMU_MAX_OPERANDS ||
                 !read_operand(text, &syntax->operands[syntax->operand_count]))
            return false;
        else
            syntax->operand_count++;
    }
}

static bool is_wgmma(const char *name, int operand_count)
{
    /* The operands are N / 2 accumulators, two descriptors and a flag. */
    int columns = 2 * (operand_count - 3);
    char expected[MAX_NAME];
    snprintf(expected, sizeof expected, "%s.m64n%dk32.s32.u8.s8", emu_wgmma_opcode.name, columns);
    return columns > 0 && columns % (columns <= 32 ? 8 : 16) == 0 && strcmp(name, expected) == 0;
}

static const emu_opcode *find_opcode(const char *name, int operand_count)
{
    static const emu_opcode *const tables[] = {emu_access_opcodes, emu_collective_opcodes,
                                               emu_arithmetic_opcodes};
    for (size_t i = 0; i < sizeof tables / sizeof *tables; i++)
        for (const emu_opcode *opcode = tables[i]; opcode->name; opcode++)
            if (opcode->operand_count == operand_count && strcmp(opcode->name, name) == 0)
                return opcode;
    return is_wgmma(name, operand_count) ? &emu_wgmma_opcode : NULL;
}

bool emu_parse_instruction(const char *text, emu_syntax *syntax, emu_instruction *instruction)
{
    *instruction = (emu_instruction){0};
    snprintf(instruction->text, sizeof instruction->text, "%s", text);
    char name[MAX_NAME] = "";
    if (!read_predicate(&text, &syntax->predicate))
        return false;
    read_name(&text, name, "");
    if (!read_operands(&text, name, syntax) || strcmp(text, ";") != 0)
        return false;
    instruction->operand_count = syntax->operand_count;
    instruction->opcode = find_opcode(name, syntax->operand_count);
    return instruction->opcode != NULL;
}
