/* Replaces each inline assembly statement of a module with a call to emu_execute. The operands
 * travel in an array of 64-bit words, in the order in which the PTX names them:
 *
 *   %v = call i32 asm "@$2 ld.shared.b32 $0, [$1];", "=r,r,b,0"(i32 %address, i1 %p, i32 %old)
 *
 *   words[0] = old; words[1] = address; emu_execute(instruction, words, p); v = words[0]; */
#ifndef TESTS_GPU_EMULATOR_LOWER_H
#define TESTS_GPU_EMULATOR_LOWER_H

#include "tests/gpu/emulator/instruction.h"

#include <llvm-c/Types.h>

/* Adds what it parses to the list `instructions`. A failure is explained on stderr. */
bool emu_lower_assembly(LLVMModuleRef module, emu_instruction **instructions);

#endif
