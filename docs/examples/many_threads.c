/* Eight threads share one program to read a test set: many_threads digits.qir digits-test.npz */
#include <pthread.h>
#include <qcc.h>
#include <stdio.h>
#include <stdlib.h>

enum { THREADS = 8, PIXELS = 64, DIGITS = 10 };

typedef struct worker {
    pthread_t thread;
    const qcc_program *program;
    const qcc_array *images, *labels;
    int64_t first, correct;
} worker;

static void check(qcc_status status, const qcc_error *error)
{
    if (status != QCC_OK) {
        fprintf(stderr, "%s\n", error->message);
        exit(EXIT_FAILURE);
    }
}

/* Takes every eighth image. The context and the error are this thread's own. */
static void *read_digits(void *data)
{
    worker *w = data;
    qcc_context *context;
    qcc_error error;
    check(qcc_context_new(w->program, &context, &error), &error);
    for (int64_t i = w->first; i < w->images->shape[0]; i += THREADS) {
        const float *image = (const float *)w->images->data + i * PIXELS;
        qcc_array input = {"pixels", QCC_F32, 2, {1, PIXELS}, image};
        check(qcc_run(context, &input, 1, &error), &error);
        const float *scores = qcc_context_output(context, 0)->data;
        int best = 0;
        for (int digit = 1; digit < DIGITS; digit++)
            best = scores[digit] > scores[best] ? digit : best;
        w->correct += best == ((const int64_t *)w->labels->data)[i];
    }
    qcc_context_free(context);
    return NULL;
}

static qcc_program *compile(const char *path)
{
    qcc_options *options;
    qcc_model *model;
    qcc_program *program;
    qcc_error error;
    check(qcc_options_new(&options, &error), &error);
    /* The host's threads fill the cores, so a run needs none of its own. */
    check(qcc_options_set(options, "threads", "1", &error), &error);
    check(qcc_model_load(path, options, &model, &error), &error);
    check(qcc_model_quantize(model, options, &error), &error);
    check(qcc_compile(model, options, &program, &error), &error);
    qcc_model_free(model);
    qcc_options_free(options);
    return program;
}

int main(int argc, char **argv)
{
    qcc_program *program = compile(argc > 1 ? argv[1] : "digits.qir");
    qcc_arrays *data;
    qcc_error error;
    check(qcc_arrays_load(argc > 2 ? argv[2] : "digits-test.npz", &data, &error), &error);
    const qcc_array *images = qcc_arrays_get(data, 0), *labels = qcc_arrays_get(data, 1);

    worker workers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (worker){.program = program, .images = images, .labels = labels, .first = i};
        if (pthread_create(&workers[i].thread, NULL, read_digits, &workers[i]) != 0)
            check(QCC_NO_MEMORY, &(qcc_error){"cannot start a thread"});
    }
    long long correct = 0;
    for (int i = 0; i < THREADS; i++) {
        pthread_join(workers[i].thread, NULL);
        correct += workers[i].correct;
    }
    printf("%lld of %lld correct\n", correct, (long long)images->shape[0]);
    qcc_arrays_free(data);
    qcc_program_free(program);
    return EXIT_SUCCESS;
}
