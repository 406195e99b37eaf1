/* The work that a stream does, or that a graph records. */
#ifndef TESTS_GPU_EMULATOR_COMMANDS_H
#define TESTS_GPU_EMULATOR_COMMANDS_H

#include "tests/gpu/emulator/block.h"
#include "tests/gpu/emulator/driver.h"

enum { EMU_MAX_PARAMETERS = 4096 / sizeof(uint64_t) };

typedef struct {
    enum { EMU_LAUNCH, EMU_COPY, EMU_FILL, EMU_RECORD } kind;
    union {
        struct { /* EMU_LAUNCH */
            cu_function *function;
            emu_launch launch;
            uint64_t parameters[EMU_MAX_PARAMETERS];
        };
        struct { /* EMU_COPY and EMU_FILL */
            cu_address to, from;
            size_t size;
            uint8_t byte;
        };
        struct { /* EMU_RECORD */
            cu_event *event;
            bool is_external; /* A graph takes the time only for such a record. */
        };
    };
} emu_command;

cu_result emu_perform(const emu_command *command);

/* Performs the command, or records it if the stream is being captured. */
cu_result emu_submit(cu_stream *stream, const emu_command *command);

/* Whether a kernel has failed since the last call. */
bool emu_take_fault(void);

#endif
