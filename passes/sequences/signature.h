/* Giving a decoder the inputs that runtime/sequence.c feeds, in place of its exporter's. */
#ifndef QCC_PASSES_SEQUENCES_SIGNATURE_H
#define QCC_PASSES_SEQUENCES_SIGNATURE_H

#include "ir/ops/attention.h"
#include "passes/pass.h"

/* One of the exporter's inputs of keys or of values. */
typedef struct pass_past {
    ir_value *stand_in; /* A parameter, until no node needs it. */
    ir_value *fresh;    /* For an encoder's: the parameter that brings them once. Else NULL. */
} pass_past;

typedef IR_LIST(pass_past) pass_pasts;

/* Replaces the method's graph. Its last parameters are then the stand-ins, and its one result is
 * the logits of each sequence's last token. */
qcc_status pass_adopt_decoder(pass_context *pc, pass_pasts *pasts);

#endif
