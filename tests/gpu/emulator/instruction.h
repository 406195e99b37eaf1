/* PTX instructions: the table of those that are emulated, and the parser of their text. */
#ifndef TESTS_GPU_EMULATOR_INSTRUCTION_H
#define TESTS_GPU_EMULATOR_INSTRUCTION_H

#include <stdbool.h>
#include <stdint.h>

enum {
    EMU_MAX_OPERANDS = 128 + 3, /* of the widest wgmma */
    EMU_MAX_REGISTERS = 520,    /* of one inline assembly statement, with its tied inputs */
    EMU_NO_REGISTER = -1,
};

typedef struct emu_instruction emu_instruction;
typedef struct emu_warp emu_warp;

/* An instruction has `run` if a thread executes it alone, and `run_warp` if it is collective. */
typedef struct {
    const char *name;
    int operand_count;
    void (*run)(const emu_instruction *instruction, uint64_t *operands);
    void (*run_warp)(emu_warp *warp);
    int variant; /* tells apart the opcodes that share a function, such as by the bytes they move */
} emu_opcode;

/* Each table ends with a row of zeros. */
extern const emu_opcode emu_arithmetic_opcodes[], emu_access_opcodes[], emu_collective_opcodes[];

/* The row for wgmma.mma_async, whose name and operand count depend on N. */
extern const emu_opcode emu_wgmma_opcode;

/* One place in a kernel. */
struct emu_instruction {
    emu_instruction *next;
    const emu_opcode *opcode;
    int operand_count;
    char text[72]; /* its start, for messages */
};

typedef struct {
    int reg; /* n for $n, or EMU_NO_REGISTER for a literal */
    uint64_t literal;
} emu_operand;

/* Where an instruction's operands come from. Braces and brackets are ignored. */
typedef struct {
    int predicate; /* a register, or EMU_NO_REGISTER */
    int operand_count;
    emu_operand operands[EMU_MAX_OPERANDS];
} emu_syntax;

bool emu_parse_instruction(const char *text, emu_syntax *syntax, emu_instruction *instruction);

#endif
