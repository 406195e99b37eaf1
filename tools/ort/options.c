#include "tools/ort/options.h"

#include <string.h>

/* The host files a provider's options among the session's, under its name in lower case. */
#define PREFIX "ep.qccexecutionprovider."

/* The host keeps one value for each name, so these take several, parted by semicolons. */
static const char *const lists[] = {"block", "dim", "qconfig", "skip-pass", NULL};
/* These would do nothing, and so mislead, unless "quantize" is given. */
static const char *const for_quantizing[] = {"calibrate", "min-sqnr", "qconfig", NULL};
/* These would change the model's inputs or outputs, which are the host's to decide. */
static const char *const not_for_hosts[] = {"context", "method", "outputs", NULL};

static bool is_among(const char *name, const char *const *names)
{
    while (*names && strcmp(name, *names) != 0)
        names++;
    return *names;
}

static OrtStatus *copy_text(ep_scratch *scratch, const char *text, char **copy)
{
    EP_NEW(scratch, *copy, strlen(text) + 1);
    memcpy(*copy, text, strlen(text) + 1);
    return NULL;
}

static OrtStatus *set(qcc_options *options, const char *name, char *values, bool quantizes)
{
    qcc_error error;
    if (is_among(name, not_for_hosts))
        return ep_fail(ORT_INVALID_ARGUMENT, "qcc: the provider has no option '%s'", name);
    if (!quantizes && is_among(name, for_quantizing))
        return ep_fail(ORT_INVALID_ARGUMENT, "qcc: the option '%s' needs the option 'quantize'",
                       name);
    const char *separators = is_among(name, lists) ? ";" : "";
    for (const char *value; (value = strsep(&values, separators));)
        EP_TRY(ep_status(qcc_options_set(options, name, value, &error), &error));
    return NULL;
}

static OrtStatus *set_all(ep_scratch *scratch, qcc_options *options,
                          const OrtKeyValuePairs *entries)
{
    const char *const *keys, *const *values;
    size_t count;
    ort->GetKeyValuePairs(entries, &keys, &values, &count);
    for (size_t i = 0; i < count; i++) {
        char *name, *value;
        if (strncmp(keys[i], PREFIX, strlen(PREFIX)) != 0)
            continue;
        EP_TRY(copy_text(scratch, keys[i] + strlen(PREFIX), &name));
        EP_TRY(copy_text(scratch, values[i], &value));
        for (char *underscore; (underscore = strchr(name, '_'));)
            *underscore = '-';
        EP_TRY(set(options, name, value, ort->GetKeyValue(entries, PREFIX "quantize")));
    }
    return NULL;
}

OrtStatus *ep_read_options(const OrtSessionOptions *session, qcc_options **out)
{
    qcc_error error;
    OrtKeyValuePairs *entries;
    ep_scratch scratch = {0};
    EP_TRY(ep_status(qcc_options_new(out, &error), &error));
    EP_TRY(ep_status(qcc_options_set(*out, "quantize", "none", &error), &error));
    EP_TRY(ort->GetSessionOptionsConfigEntries(session, &entries));
    OrtStatus *status = set_all(&scratch, *out, entries);
    ep_free_scratch(&scratch);
    ort->ReleaseKeyValuePairs(entries);
    return status;
}

/* The host has no call that lists such tensors, but it refuses a second one of the same name. */
static OrtStatus *try_to_add(const OrtSessionOptions *session, const char *name,
                             const OrtValue *tensor, bool *is_refused)
{
    OrtSessionOptions *copy;
    EP_TRY(ort->CloneSessionOptions(session, &copy));
    OrtStatus *refusal = ort->AddInitializer(copy, name, tensor);
    *is_refused = refusal;
    ort->ReleaseStatus(refusal);
    ort->ReleaseSessionOptions(copy);
    return NULL;
}

OrtStatus *ep_is_replaced(const OrtSessionOptions *session, const char *name, bool *result)
{
    float zero = 0;
    OrtMemoryInfo *memory;
    OrtValue *scalar = NULL;
    EP_TRY(ort->CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &memory));
    OrtStatus *status = ort->CreateTensorWithDataAsOrtValue(
        memory, &zero, sizeof zero, NULL, 0, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &scalar);
    if (!status)
        status = try_to_add(session, name, scalar, result);
    ort->ReleaseValue(scalar);
    ort->ReleaseMemoryInfo(memory);
    return status;
}
