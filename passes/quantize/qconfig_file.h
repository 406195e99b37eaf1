/* Qconfigs as text that people edit; see docs/accuracy.md. */
#ifndef QCC_PASSES_QUANTIZE_QCONFIG_FILE_H
#define QCC_PASSES_QUANTIZE_QCONFIG_FILE_H

#include "passes/quantize/qconfig.h"

/* Adds all of a file's choices, or none: it then fails with QCC_BAD_DATA, and gives the line. */
qcc_status pass_read_qconfigs(ir_arena *arena, pass_qconfigs *qconfigs, const char *path,
                              const char *text, size_t size, qcc_error *error);

/* A whole file, to which more lines may be added. */
void pass_put_qconfigs(ir_text *text, const pass_qconfigs *qconfigs);
/* One line, with no newline. */
void pass_put_qconfig(ir_text *text, const pass_qconfig_choice *choice);

#endif
