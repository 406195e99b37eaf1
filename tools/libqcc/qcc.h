/* qcc: load a neural network, quantize it, compile it and run it.
 *
 *     model -> qcc_model_quantize -> qcc_compile -> program -> context -> qcc_run
 *
 * Errors. A function that can fail returns a status and, unless `error` is NULL, says why there.
 * It then sets any `out` handle to NULL. The library never prints, and ends the process only if
 * LLVM itself runs out of memory.
 *
 * NULL. Where it has no stated meaning, a function that returns a status refuses it with
 * QCC_BAD_USAGE, and any other must not be given it.
 *
 * Ownership. Each handle is freed by its own function, which allows NULL. No function keeps a
 * pointer to its arguments unless it says so. What a handle returns lives as long as the handle.
 *
 * Threads. A program serves any number of threads at once, each with its own context. Any other
 * handle belongs to one thread at a time.
 *
 * Callbacks. They must return, not jump or throw, and must not use a handle that the call in
 * progress was given, except to cancel a context.
 *
 * Later versions. They keep all that is here, and only add to it. The structures that callers make
 * (qcc_error, qcc_array and qcc_buffer) and QCC_MAX_RANK never change. The others may grow at their
 * ends, so use them only through the pointers that the library gives.
 */
#ifndef QCC_H
#define QCC_H

#include "runtime/qcc_base.h"

#ifdef __cplusplus
extern "C" {
#endif

#if defined(__GNUC__)
#define QCC_API __attribute__((visibility("default")))
#else
#define QCC_API
#endif

typedef struct qcc_options qcc_options;
typedef struct qcc_model qcc_model;
typedef struct qcc_program qcc_program;
typedef struct qcc_context qcc_context;
typedef struct qcc_arrays qcc_arrays;
typedef struct qcc_accuracy qcc_accuracy;
typedef struct qcc_sequence qcc_sequence;
typedef struct qcc_regions qcc_regions;

/* Such as "0.1.0". */
QCC_API const char *qcc_version(void);
/* Such as "f32"; NULL and 0 for a value that is no element type. */
QCC_API const char *qcc_dtype_name(qcc_dtype dtype);
QCC_API size_t qcc_dtype_size(qcc_dtype dtype);

/* ---- Options. Wherever a function reads options, NULL means the defaults. Options keep each
 * callback that they are given, and its `user`; a NULL callback withdraws it. ---- */

QCC_API qcc_status qcc_options_new(qcc_options **out, qcc_error *error);
QCC_API void qcc_options_free(qcc_options *options);

/* Sets an option, or fails with QCC_BAD_USAGE. Those marked * add up when they are repeated.
 *
 *   method       the entry method; "forward", or the model's only method
 *   quantize     "auto", "none", "dynamic", "static", "prepare-on-device" or "on-device"
 *   calibrate    a .npz or .npy file of samples, or a folder of those or of images; with it,
 *                "auto" means "static" for a model that is not quantized already
 *   image-size   "N" or "HxW", to which images are scaled and cropped; the model's, else their own
 *   image-normalize
 *                what an f32 input takes: "imagenet", "clip", "caffe", "0..1", "-1..1" or "0..255"
 *   image-mean, image-std
 *                the same as "R,G,B" or one number each, for values from 0 to 1. With none of the
 *                three, the model's preprocessing file decides, or else images are refused
 *   image-channels
 *                "rgb" or "bgr"; what "caffe" or that file says, else "rgb"
 *   qconfig *    "PRESET" for all layers, "NAME=PRESET" for a module or node, or the path of a
 *                .qconfig file of those, which is read at once and may fail as any file does
 *   min-sqnr     decibels; layers stay in float until every output reaches that signal-to-noise
 *                ratio on the calibration data, else on the bundled inputs. Integer outputs count
 *                only if there are no others. If that would leave no layer in int8, quantizing
 *                fails with QCC_UNSUPPORTED
 *   skip-pass *  the name of a pass that only wins accuracy, or "all"; see docs/quantizing.md
 *   optimize     "0", "1" or "2"; every level gives the same results
 *   dim *        "NAME=N" fixes a named dimension; "NAME<=N" makes a larger size an error;
 *                loading reads it too, to decide an ONNX If
 *   outputs *    "NAME,..." cuts an ONNX model, to give those values; read by loading
 *   block *      "POSITION", "node:NAME" or "op:NAME" keeps nodes on the host; read by loading
 *   map-weights  "1" has loading leave weights in their files, which saves memory and time. The
 *                files must then not be rewritten while the model or one of its programs lives
 *   lazy-weights "1" has qcc_model_load leave large float constants in their ONNX or weights files,
 *                and each later call read those that it needs, one at a time. Until the model has
 *                been quantized, rewriting the files makes such a call fail with QCC_IO_ERROR
 *   context      compiles a decoder, whose sequences hold up to so many tokens; see qcc_feed
 *   threads      threads for each run, and for compiling; the cores this process may use
 *   device       "cpu"; or "cuda" or "cuda:N" for an NVIDIA GPU, which gives the same results
 *   cpu, target  LLVM's names of a CPU and a target triple; this machine's. A GPU's name, such as
 *                "sm_80", also means the device "cuda"
 *   seed         the seed of the model's random numbers, which are the same in every run; or
 *                "input", which gives such a model a last input, the i64 scalar "seed"
 *   winograd     "0" does without Winograd's method, whose weights take up to 8 times the memory
 *   cache        "1" keeps machine code and packed weights on disk, and looks for them there
 *   cache-dir    where; QCC_CACHE_DIR, else qcc/compiled in XDG_CACHE_HOME or ~/.cache. A folder
 *                that others can write is not used
 *   cache-size   megabytes, beyond which what went unused longest is removed; 4000
 *   private-state  "1" gives each context attributes of its own to write, which start from the
 *                model's values; runs of different contexts may then overlap
 *   interpret    "1" runs the reference interpreter in place of machine code
 *   profile      "1" makes contexts time each kernel
 *   perf-map     "1" adds the names of compiled functions to /tmp/perf-PID.map, for Linux's perf
 *   print-after* the name of a pass, or "all"; the IR goes to the log
 */
QCC_API qcc_status qcc_options_set(qcc_options *options, const char *name, const char *value,
                                   qcc_error *error);

/* Receives text in pieces, which are not NUL-terminated. */
typedef void (*qcc_write_fn)(void *user, const char *text, size_t size);
QCC_API void qcc_options_set_log(qcc_options *options, qcc_write_fn write, void *user);

/* Hears, on the calling thread, that `done` of a stage's `total` steps are over: first 0, last all.
 * The stage is "calibrate", "measure" or "analyze", and may recur; later versions may add others.
 * A result other than 0 makes the call in progress fail with QCC_CANCELLED. */
typedef int (*qcc_progress_fn)(void *user, const char *stage, int64_t done, int64_t total);
QCC_API void qcc_options_set_progress(qcc_options *options, qcc_progress_fn progress, void *user);

/* Is asked, on the calling thread, before each pass over a model and before each node that is read
 * from an ONNX file. A result other than 0 makes the call in progress fail with QCC_CANCELLED. */
typedef int (*qcc_poll_fn)(void *user);
QCC_API void qcc_options_set_poll(qcc_options *options, qcc_poll_fn poll, void *user);

/* Gives batch `index` of the calibration data: an array for each input, named or placed as for
 * qcc_run, and valid until the next call. It runs on the calling thread, and is asked for each
 * batch more than once, mostly in order. Arrays that fit the inputs are one sample; others are
 * divided and converted as those of a .npz file are. It fails as a qcc_host_fn does. */
typedef qcc_status (*qcc_samples_fn)(void *user, int64_t index, const qcc_array **arrays,
                                     size_t *count, qcc_error *error);
/* Takes the place of "calibrate", and the reverse; NULL withdraws either. */
QCC_API void qcc_options_set_samples(qcc_options *options, int64_t batches, qcc_samples_fn fn,
                                     void *user);

/* Takes memory from the host; NULL functions mean the system's. Loading reads this, and then the
 * model, its programs and their contexts use it until they are freed. LLVM and the libraries that
 * parse JSON, ZIP and images still use malloc. */
QCC_API void qcc_options_set_allocator(qcc_options *options, qcc_allocate_fn allocate,
                                       qcc_release_fn release, void *user);

/* Has runs use the host's pool, with at most "threads" calls at a time, and start no thread of
 * their own; NULL undoes that. Programs keep `parallel` and `user`. */
QCC_API void qcc_options_set_thread_pool(qcc_options *options, qcc_parallel_fn parallel,
                                         void *user);

/* One node for the host to run. It is valid during the call. Only the library makes it, and later
 * versions may add to its end. */
typedef struct qcc_host_call {
    const char *op, *node;
    /* By name. A number is an i64 or f32 scalar, a list is a vector, and a string is a u8 vector
     * with a NUL after its end. */
    const qcc_array *attributes;
    const qcc_array *inputs;  /* An optional one that is left out is empty. */
    const qcc_array *outputs; /* Their types and sizes. */
    void *const *output_data; /* Their memory, all of which the callback must write. */
    size_t attribute_count, input_count, output_count;
} qcc_host_call;

/* It runs on the thread that called qcc_run, so on several at once if several contexts run. A
 * failure ends the run with its status, and with any text that it puts in `error` (never NULL). */
typedef qcc_status (*qcc_host_fn)(void *user, const qcc_host_call *call, qcc_error *error);

/* Gives the code for an operator that qcc does not know, such as "com.example.Swish", or for the
 * blocked nodes of one that it does; NULL withdraws it. Load, quantize and compile with these
 * options. Programs keep `fn` and `user`. */
QCC_API qcc_status qcc_options_set_host_op(qcc_options *options, const char *name, qcc_host_fn fn,
                                           void *user, qcc_error *error);

/* ---- Named arrays, from and to NumPy's files. ---- */

/* Reads a .npy file, which gives one array with no name, or a .npz file. Of the latter it omits
 * arrays that no qcc_array can hold, such as strings, unless that would leave none. */
QCC_API qcc_status qcc_arrays_load(const char *path, qcc_arrays **out, qcc_error *error);
QCC_API void qcc_arrays_free(qcc_arrays *arrays);
/* To these two, NULL is an empty set. */
QCC_API size_t qcc_arrays_count(const qcc_arrays *arrays);
/* NULL if `index` is out of range. The arrays lie in a row, so the first serves as a list. */
QCC_API const qcc_array *qcc_arrays_get(const qcc_arrays *arrays, size_t index);
/* The name of an omitted array, or NULL past the last. `reason`, unless it is NULL, is given the
 * error to show if that array is needed. */
QCC_API const char *qcc_arrays_omitted(const qcc_arrays *arrays, size_t index, qcc_error *reason);
/* Writes a .npz file, or a .npy file of one array. A failure leaves any old file as it was. */
QCC_API qcc_status qcc_arrays_save(const char *path, const qcc_array *arrays, size_t count,
                                   qcc_error *error);

/* ---- Models. ---- */

/* Reads a model in the format that its extension names. The weights are copied, so its files may
 * then change or go, unless "map-weights" or "lazy-weights" is set. */
QCC_API qcc_status qcc_model_load(const char *path, const qcc_options *options, qcc_model **out,
                                  qcc_error *error);
/* Reads a file's contents, which are a .qmod unless `name` ends in .qir or .onnx. They are copied,
 * so `data` may be freed at once. Errors use `name`, and any weights files are relative to it. */
QCC_API qcc_status qcc_model_load_memory(const void *data, size_t size, const char *name,
                                         const qcc_options *options, qcc_model **out,
                                         qcc_error *error);
/* Reads a .qmod that is the `size` bytes from `offset` on in a file, such as an archive. The offset
 * must be a multiple of 64. */
QCC_API qcc_status qcc_model_load_part(const char *path, size_t offset, size_t size,
                                       const qcc_options *options, qcc_model **out,
                                       qcc_error *error);
QCC_API void qcc_model_free(qcc_model *model);

/* Tells what an ONNX file says of itself, one fact at a time. It reads `size` bytes of `data`, or
 * if that is NULL the file at `path`, but no weights. Later versions may add kinds of fact.
 *
 *   kind             name      value
 *   model            one of producer_name, domain, description, version, graph_name and
 *                    graph_description, with its text
 *   metadata         a key     its value
 *   input, output    its name  such as "tensor(float16)"; "" if the file does not say
 *   size, symbol     the same  the next axis of that: a number, or else a name or ""
 *   label            the same  the next class of that output, which qcc gives by position
 */
typedef void (*qcc_fact_fn)(void *user, const char *kind, const char *name, const char *value);
QCC_API qcc_status qcc_onnx_describe(const char *path, const void *data, size_t size,
                                     qcc_fact_fn tell, void *user, qcc_error *error);

/* Stores a copy of example inputs for the entry method, in place of any that it has. They must fit
 * it as in qcc_run. */
QCC_API qcc_status qcc_model_bundle_inputs(qcc_model *model, const qcc_options *options,
                                           const qcc_array *inputs, size_t count, qcc_error *error);
/* Gives those inputs, which the caller frees and may outlive the model; or NULL if there are none.
 */
QCC_API qcc_status qcc_model_bundled_inputs(qcc_model *model, const qcc_options *options,
                                            qcc_arrays **out, qcc_error *error);
/* Keeps a copy of example inputs that are never saved or written. While the model lives, they take
 * the place of its bundled inputs in quantizing, measuring and packing an object's weights. */
QCC_API qcc_status qcc_model_set_example_inputs(qcc_model *model, const qcc_options *options,
                                                const qcc_array *inputs, size_t count,
                                                qcc_error *error);

/* Quantizes the entry method in place. Earlier programs that use the model (see qcc_compile) then
 * refuse to run. A failure may leave it half quantized, and then it can only be freed: other calls
 * fail with QCC_BAD_USAGE.
 *
 * "prepare-on-device" keeps the float weights, and adds methods that quantize them. "on-device"
 * runs those on the bundled inputs, and leaves the quantized method. So does "auto" on such a
 * model, but it needs no bundled inputs. None of the three uses "calibrate". */
QCC_API qcc_status qcc_model_quantize(qcc_model *model, const qcc_options *options,
                                      qcc_error *error);

/* qcc_model_load with "lazy-weights", and then qcc_model_quantize. With "cache" it keeps the
 * result, and does neither again while the options and the contents of the model, preprocessing and
 * calibration files stay the same. A model from the cache has no observations. */
QCC_API qcc_status qcc_model_load_quantized(const char *path, const qcc_options *options,
                                            qcc_model **out, qcc_error *error);

/* In place of qcc_model_quantize: does the same, and checks qcc's own work on inputs that fit as in
 * qcc_run. It interprets the entry method after each pass, and last compiles and runs it. A line
 * for each step goes to the log. The first that changes the outputs more than it may fails with
 * QCC_INTERNAL_ERROR, and is named. Attributes keep their values. Custom operators are refused. */
QCC_API qcc_status qcc_model_verify(qcc_model *model, const qcc_options *options,
                                    const qcc_array *inputs, size_t count, qcc_error *error);

/* What qcc_model_quantize did. Later versions may add kinds, and fields at the end. */
typedef struct qcc_quantization {
    const char *kind; /* "static", "dynamic", "on-device", or "none" if it added no quantization. */
    int64_t samples;  /* On which it calibrated. */
    /* With "min-sqnr", or if a calibrated model had to be mended: the choice as the text of a
     * .qconfig file, and the worst output's decibels as they were judged. Otherwise NULL and 0. */
    const char *qconfig;
    double sqnr;
    int cached; /* Whether the model came from the cache. */
} qcc_quantization;

QCC_API const qcc_quantization *qcc_model_quantization(const qcc_model *model);

/* What the observers saw when the model was last calibrated, or NULL if it never was. The arrays
 * are opaque, and suit only the same model and options. qcc_arrays_save stores them; they carry a
 * version, and those of a newer format fail with QCC_UNSUPPORTED. */
QCC_API const qcc_arrays *qcc_model_observations(const qcc_model *model);
/* Merges sets of those, laid end to end, from different data. Least and greatest values merge
 * exactly, moving averages by their numbers of samples, and histograms by resampling. */
QCC_API qcc_status qcc_observations_merge(const qcc_array *arrays, size_t count, qcc_arrays **out,
                                          qcc_error *error);
/* Has quantizing use a copy of one set, or of several merged, in place of running on calibration
 * data. A count of 0 undoes that. */
QCC_API qcc_status qcc_options_set_observations(qcc_options *options, const qcc_array *arrays,
                                                size_t count, qcc_error *error);

/* Fails with QCC_BAD_USAGE if `path` leads, by whatever links, to a file that the model was read
 * from, or that the options "qconfig" or "calibrate" read. `model` may be NULL. */
QCC_API qcc_status qcc_check_output(const char *path, const qcc_model *model,
                                    const qcc_options *options, qcc_error *error);
/* Writes the model as .qmod; as .qir, with a .safetensors file of the same name for its weights; or
 * the entry method's kernels as .ll, .s or .ptx; or as .qconfig, the "qconfig" options with the
 * choice of "min-sqnr". A failure leaves any old file as it was, and a kill leaves the old model or
 * the new. SIGINT, SIGTERM, SIGHUP and SIGQUIT are blocked on the calling thread while it has
 * temporary files.
 *
 * The path must pass qcc_check_output. If the weights or the header would replace a file that qcc
 * did not write for this path, that fails with QCC_IO_ERROR.
 *
 * A .onnx file holds the entry method in standard operators, with its weights in PATH.data if they
 * pass 2 GB. What ONNX cannot express fails with QCC_UNSUPPORTED.
 *
 * A .o or .so file runs the entry method without this library, and a .h file of the same name says
 * how. Its weights are packed for the size of the bundled inputs, else for one sample. For a .so
 * this runs the C compiler: the one that CC names, else cc or the target's gcc. */
QCC_API qcc_status qcc_model_save(qcc_model *model, const char *path, const qcc_options *options,
                                  qcc_error *error);

/* Gives `write` the model in pieces: as the bytes of a "qmod" file, which qcc_model_load_memory
 * reads; or as "qir" text for people, without the elements of its larger tensors. */
QCC_API qcc_status qcc_model_write(qcc_model *model, const char *format, qcc_write_fn write,
                                   void *user, qcc_error *error);

/* ---- Programs. ---- */

/* Compiles the entry method. The model may be freed afterwards. If "interpret" is set or a blocked
 * node has no callback, the program keeps the model alive, and belongs to the model's thread.
 * Attributes that some method writes are shared by the model and all its programs; a run
 * that writes them must have them to itself. */
QCC_API qcc_status qcc_compile(qcc_model *model, const qcc_options *options, qcc_program **out,
                               qcc_error *error);
/* Its contexts must have been freed. */
QCC_API void qcc_program_free(qcc_program *program);

/* 1 if it interprets its model or writes its attributes: then no two runs may overlap, nor a run
 * and a call on the model. Otherwise 0. */
QCC_API int qcc_program_is_exclusive(const qcc_program *program);
/* 1 if it has a branch, a loop or a size that comes from values: then the inputs' shapes do not say
 * how long a run takes. Otherwise 0. */
QCC_API int qcc_program_is_data_dependent(const qcc_program *program);

/* Only the library makes the next two structures, and later versions may add to their ends. */

/* A layer with weights. */
typedef struct qcc_layer {
    const char *name;
    const char *op;
    qcc_dtype weight_dtype; /* QCC_I8 if it is quantized, even to 4 bits, which `op` tells. */
    int64_t weight_count;
} qcc_layer;

/* One step of a run. */
typedef struct qcc_kernel {
    const char *name;         /* Of the layer that it comes from. */
    const char *kind;         /* Such as "contraction"; "host" for a blocked or custom node. */
    const char *ops;          /* Such as "linear+add+relu". */
    const char *const *nodes; /* The names of all the source's nodes that it computes, then NULL. */
} qcc_kernel;

/* Each returns NULL when `index` is past the last one. */
QCC_API const qcc_port *qcc_program_input(const qcc_program *program, size_t index);
QCC_API const qcc_port *qcc_program_output(const qcc_program *program, size_t index);
QCC_API const qcc_layer *qcc_program_layer(const qcc_program *program, size_t index);
QCC_API const qcc_kernel *qcc_program_kernel(const qcc_program *program, size_t index);
/* The size of the constants and attributes that the program reads, before kernels rearrange it. */
QCC_API int64_t qcc_program_weight_bytes(const qcc_program *program);
/* The CPU or GPU that the code is for, or "interpreter". */
QCC_API const char *qcc_program_cpu(const qcc_program *program);
/* "cpu", or a GPU such as "cuda:0". */
QCC_API const char *qcc_program_device(const qcc_program *program);

/* Whether the file's name or contents are an image's, even of a format that qcc cannot read. */
QCC_API int qcc_is_image(const char *path);
/* Reads a JPEG, PNG, WebP, TIFF, BMP or GIF file as calibration would, into one array for the input
 * `port`. If neither the options nor the preprocessing file of the program's model say how an f32
 * input is normalized, this fails with QCC_BAD_USAGE. */
QCC_API qcc_status qcc_program_load_image(const qcc_program *program, const char *path,
                                          const qcc_port *port, const qcc_options *options,
                                          qcc_arrays **out, qcc_error *error);
/* The same by the options alone, for any port, such as a standalone model's. */
QCC_API qcc_status qcc_arrays_load_image(const char *path, const qcc_port *port,
                                         const qcc_options *options, qcc_arrays **out,
                                         qcc_error *error);

/* ---- Running. ---- */

/* A context holds the threads, scratch memory and outputs of one run at a time. */
QCC_API qcc_status qcc_context_new(const qcc_program *program, qcc_context **out, qcc_error *error);
QCC_API void qcc_context_free(qcc_context *context);
QCC_API int qcc_context_threads(const qcc_context *context);

/* Runs the program. An input with a name goes to the port of that name, and one without to the
 * port at its position. Named dimensions take their sizes from the inputs. Running never compiles;
 * but the first runs rearrange weights for the kernels, and so take longer.
 *
 * On a GPU, an input or a buffer may also be in the GPU's memory, unless the host runs some nodes.
 * The run follows the work of CUDA's default stream, and is over when the call returns. */
QCC_API qcc_status qcc_run(qcc_context *context, const qcc_array *inputs, size_t input_count,
                           qcc_error *error);

/* The same, but writes outputs to the caller's memory, which must overlap no input. Buffers go to
 * ports as inputs do, and an output that has none stays in the context. If a size depends on
 * values, the room is checked as the run ends. After a failure, the contents mean nothing. */
QCC_API qcc_status qcc_run_into(qcc_context *context, const qcc_array *inputs, size_t input_count,
                                const qcc_buffer *outputs, size_t output_count, qcc_error *error);

/* Checks inputs as qcc_run does, but runs nothing. qcc_context_output then gives the shapes that a
 * run would, with NULL for data, and with -1 for a size that depends on the inputs' values. */
QCC_API qcc_status qcc_infer_shapes(qcc_context *context, const qcc_array *inputs,
                                    size_t input_count, qcc_error *error);

/* Makes the run in progress fail with QCC_CANCELLED before its next kernel, and so every later one
 * until qcc_context_resume. Any thread may call these at any time, and so may a signal handler. */
QCC_API void qcc_context_cancel(qcc_context *context);
QCC_API void qcc_context_resume(qcc_context *context);

/* An output of the last run; NULL if that failed, or past the last. It may be an input of the next
 * run, and is valid until that ends. */
QCC_API const qcc_array *qcc_context_output(const qcc_context *context, size_t index);

/* The time that the last run's steps took by the GPU's clock, without the copies of inputs and
 * outputs. 0 on a CPU, and if the host runs some nodes. */
QCC_API double qcc_context_gpu_seconds(const qcc_context *context);

/* What a kernel did in the last run, if "profile" is set. Later versions may add to the end. */
typedef struct qcc_timing {
    const char *algorithm;
    double seconds;
    int64_t multiply_adds; /* 0 outside contractions. */
    int64_t bytes;         /* Of its operands and results; 0 on the host. */
    int rank;
    int64_t shape[QCC_MAX_RANK]; /* Of what it computes; images have their channels last. */
    /* How often it ran: 0 in a branch that was not taken, more than 1 in a loop. The time, the work
     * and the bytes are totals; the shape is that of the last time. */
    int64_t runs;
} qcc_timing;

/* NULL without "profile", or past the last kernel. */
QCC_API const qcc_timing *qcc_context_timing(const qcc_context *context, size_t kernel);

/* ---- Sequences. A decoder that is compiled with "context" runs only through these. ---- */

/* A sequence is one text, and holds the keys and values of its tokens. It starts empty, grows in
 * place, and must be freed before its program. */
QCC_API qcc_status qcc_sequence_new(const qcc_program *program, qcc_sequence **out,
                                    qcc_error *error);
QCC_API void qcc_sequence_free(qcc_sequence *sequence);
QCC_API int64_t qcc_sequence_length(const qcc_sequence *sequence);
/* Forgets all but the first `length` tokens. */
QCC_API qcc_status qcc_sequence_truncate(qcc_sequence *sequence, int64_t length, qcc_error *error);
/* Empties a sequence, and gives it a copy of what cross-attention reads: f32[1, heads, length,
 * width] for each input such as "past_key_values.0.encoder.key". Names count from their first dot,
 * so an encoder's outputs such as "present.0.encoder.key" will do. Any other arrays are ignored. */
QCC_API qcc_status qcc_sequence_set_memory(qcc_sequence *sequence, const qcc_array *arrays,
                                           size_t count, qcc_error *error);

/* Appends `length` tokens to each of `count` sequences, which step together. `tokens` has those of
 * the first, then those of the second, and so on. The logits are the same bits however the tokens
 * are divided among calls, and whatever other sequences there are. A failure, such as QCC_BAD_DATA
 * for passing the context, changes no sequence. */
QCC_API qcc_status qcc_feed(qcc_context *context, qcc_sequence *const *sequences, size_t count,
                            const int64_t *tokens, size_t length, qcc_error *error);
/* The f32 vector of logits that follows the last token, valid until the sequence changes. NULL if
 * none was fed since it was made or shortened. */
QCC_API const qcc_array *qcc_sequence_logits(const qcc_sequence *sequence);

/* ---- Regions, for a host that keeps an ONNX graph and runs whatever qcc declines. ---- */

/* Nodes that the host can replace by one. Later versions may add to the end. */
typedef struct qcc_region {
    const int *nodes; /* Their positions in the file's list. */
    size_t node_count;
} qcc_region;

/* Reads the contents of an ONNX file, as qcc_model_load_memory would, and divides it into as few
 * regions as the dependencies allow. The host keeps the nodes that qcc cannot import, those that
 * "block" names, those that draw random numbers unless "seed" is set, and any region that has no
 * layer or matrix product. What follows a node of the first kind is taken only if the file declares
 * the types and ranks of that node's results. */
QCC_API qcc_status qcc_regions_find(const void *data, size_t size, const char *name,
                                    const qcc_options *options, qcc_regions **out,
                                    qcc_error *error);
QCC_API void qcc_regions_free(qcc_regions *regions);
/* NULL past the last. */
QCC_API const qcc_region *qcc_regions_get(const qcc_regions *regions, size_t index);
/* Why the host keeps the node at a position, for people. NULL if it is in a region. */
QCC_API const char *qcc_regions_reason(const qcc_regions *regions, size_t node);
/* Quantizes and compiles a region, which can be done once. The program's ports have the names of
 * the values that enter and leave it. Calibration data serves only a region that reads the model's
 * inputs alone. Any other is quantized dynamically, or under "min-sqnr" not at all. */
QCC_API qcc_status qcc_regions_compile(qcc_regions *regions, size_t index,
                                       const qcc_options *options, qcc_program **out,
                                       qcc_error *error);

/* ---- Accuracy. ---- */

/* Also measures each layer. That calibrates again, and runs each sample once for every layer. */
#define QCC_MEASURE_LAYERS 1U

/* Compares a program with the float model that it was made from: `original` is that model loaded
 * again and not quantized, and `options` are those that made the program. Neither is changed.
 * If the model's files were modified between the two loads, this fails with QCC_BAD_MODEL.
 *
 * The data is `inputs`, as for qcc_run; if that is NULL, the calibration data; else the bundled
 * inputs. With none, this fails with QCC_BAD_USAGE. Of much data it takes a fixed part, which is
 * smaller for a larger model. `flags` is 0 or QCC_MEASURE_LAYERS. */
QCC_API qcc_status qcc_measure(qcc_model *original, const qcc_program *program,
                               const qcc_options *options, const qcc_array *inputs,
                               size_t input_count, unsigned flags, qcc_accuracy **out,
                               qcc_error *error);
QCC_API void qcc_accuracy_free(qcc_accuracy *accuracy);

/* Only the library makes the next two structures, and later versions may add to their ends. Each
 * `sqnr` is a signal-to-noise ratio against float, in decibels: infinite if there is no noise, and
 * NaN if it was not measured. A `warning` is a phrase for people, or NULL. */

typedef struct qcc_output_accuracy {
    const char *name, *warning;
    double sqnr, cosine;
    double column_sqnr; /* Of its columns, each about its own mean; see docs/accuracy.md. */
    double
        top1_agreement; /* The share of rows whose best class is float's; NaN if no classifier. */
} qcc_output_accuracy;

typedef struct qcc_layer_accuracy {
    const char *name, *warning;
    const char *reason; /* Why its weight has this type. */
    qcc_dtype weight_dtype;
    double own_sqnr;         /* Of its result, if all before it were float. */
    double accumulated_sqnr; /* Of its result, in the quantized model. */
    double output_sqnr;      /* Of the worst output, if only this layer were quantized. */
} qcc_layer_accuracy;

/* How many samples the outputs were compared on. */
QCC_API int64_t qcc_accuracy_samples(const qcc_accuracy *accuracy);
/* Each returns NULL when `index` is past the last one. Layers come in the model's order. */
QCC_API const qcc_output_accuracy *qcc_accuracy_output(const qcc_accuracy *accuracy, size_t index);
QCC_API const qcc_layer_accuracy *qcc_accuracy_layer(const qcc_accuracy *accuracy, size_t index);

/* Gives all that was measured, in UTF-8, as "html", "txt" or "json". `accuracy` owns the text. */
QCC_API qcc_status qcc_accuracy_text(qcc_accuracy *accuracy, const char *format, const char **out,
                                     qcc_error *error);
/* Writes that in the format that the extension names. A failure leaves any old file as it was. */
QCC_API qcc_status qcc_accuracy_save(qcc_accuracy *accuracy, const char *path, qcc_error *error);

#ifdef __cplusplus
}
#endif

#endif
