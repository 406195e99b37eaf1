/* Continues a text with a decoder, by always taking the likeliest token:
 *
 *     generate decoder.onnx 504 2644 2643
 *
 * The numbers are token ids, from the model's tokenizer. */
#include <qcc.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { NEW_TOKENS = 16, LONGEST_PROMPT = 1000 };

static int64_t likeliest(const qcc_array *logits)
{
    const float *scores = logits->data;
    int64_t best = 0;
    for (int64_t token = 1; token < logits->shape[0]; token++)
        best = scores[token] > scores[best] ? token : best;
    return best;
}

static qcc_status generate(qcc_context *context, qcc_sequence *text, const int64_t *prompt,
                           size_t length, qcc_error *error)
{
    qcc_status status = qcc_feed(context, &text, 1, prompt, length, error);
    for (int i = 0; status == QCC_OK && i < NEW_TOKENS; i++) {
        int64_t next = likeliest(qcc_sequence_logits(text));
        printf("%" PRId64 "\n", next);
        status = qcc_feed(context, &text, 1, &next, 1, error);
    }
    return status;
}

int main(int argc, char **argv)
{
    if (argc < 3 || argc - 2 > LONGEST_PROMPT) {
        fprintf(stderr, "usage: generate MODEL TOKEN...\n");
        return 2;
    }
    int64_t prompt[LONGEST_PROMPT];
    for (int i = 2; i < argc; i++)
        prompt[i - 2] = strtoll(argv[i], NULL, 10);

    qcc_options *options = NULL;
    qcc_model *model = NULL;
    qcc_program *program = NULL;
    qcc_context *context = NULL;
    qcc_sequence *text = NULL;
    qcc_error error;
    int failed =
        qcc_options_new(&options, &error) || qcc_options_set(options, "context", "1024", &error) ||
        qcc_model_load_quantized(argv[1], options, &model, &error) ||
        qcc_compile(model, options, &program, &error) ||
        qcc_context_new(program, &context, &error) || qcc_sequence_new(program, &text, &error) ||
        generate(context, text, prompt, (size_t)argc - 2, &error);
    if (failed)
        fprintf(stderr, "%s\n", error.message);
    qcc_sequence_free(text);
    qcc_context_free(context);
    qcc_program_free(program);
    qcc_model_free(model);
    qcc_options_free(options);
    return failed;
}
