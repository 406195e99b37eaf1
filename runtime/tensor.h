/* Dense row-major tensors, shared by reference count and unchanged once they are shared. */
#ifndef QCC_RUNTIME_TENSOR_H
#define QCC_RUNTIME_TENSOR_H

#include "runtime/pages.h"

enum { RT_DTYPE_COUNT = QCC_F64 + 1 };

/* No tensor has more elements, so sizes in bytes and their sums stay far from overflow. */
#define RT_MAX_ELEMENTS ((int64_t)1 << 40)

size_t rt_dtype_size(qcc_dtype dtype);
const char *rt_dtype_name(qcc_dtype dtype);
bool rt_dtype_is_float(qcc_dtype dtype);
/* The range of an integer or bool type. */
int64_t rt_dtype_min(qcc_dtype dtype);
int64_t rt_dtype_max(qcc_dtype dtype);

/* A packed weight is a bundle of four tensors. */
typedef enum rt_part { RT_CODES, RT_SCALE, RT_ZERO_POINT, RT_BIAS, RT_PART_COUNT } rt_part;

/* The arrangements in which kernels read a weight; see runtime/pack/form.h. */
typedef enum rt_form_kind {
    RT_FORM_PANELS,
    RT_FORM_GROUPED,
    RT_FORM_SIGNS,
    RT_FORM_TAPS,
    RT_FORM_NIBBLES,
    RT_FORM_WINOGRAD2,
    RT_FORM_WINOGRAD4,
    RT_FORM_RUNS1,
    RT_FORM_RUNS2,
    RT_FORM_RUNS4,
    RT_FORM_RUNS8,
    RT_FORM_QUADS,
    RT_FORM_TILES,
    RT_FORM_COUNT
} rt_form_kind;

typedef struct rt_tensor rt_tensor;
struct rt_tensor {
    qcc_dtype dtype;
    int rank;
    int64_t dims[QCC_MAX_RANK];
    int64_t count;
    void *data; /* Aligned to the element size, and never NULL unless there is a recipe. */

    atomic_int references;
    rt_allocator allocator;
    rt_tensor *base;                      /* Owns the data, if this is an alias. */
    rt_mapping *mapping;                  /* Owns the data, if it lies in a file. */
    void *recipe;                         /* In a lazy tensor only; see ir/lazy.h. */
    rt_tensor *parts[RT_PART_COUNT];      /* Set in a bundle only. */
    _Atomic(void *) forms[RT_FORM_COUNT]; /* Each is made on first need, unless: */
    bool packed_only;   /* A standalone object holds the forms, and `data` holds nothing. */
    atomic_int packers; /* The runs that are now making a form from `data`. */
};

/* The product of `dims`, or -1 if one is negative or they multiply past RT_MAX_ELEMENTS. */
int64_t rt_element_count(int rank, const int64_t *dims);

/* These return a new reference, or NULL if memory is short or the shape is too large. */
rt_tensor *rt_tensor_new(rt_allocator allocator, qcc_dtype dtype, int rank, const int64_t *dims);
/* Uses `data` inside `mapping`; or a copy, if it is misaligned. The caller has checked its size. */
rt_tensor *rt_tensor_map(rt_allocator allocator, qcc_dtype dtype, int rank, const int64_t *dims,
                         rt_mapping *mapping, const void *data);
/* Uses `data`, which outlives it. */
rt_tensor *rt_tensor_borrow(rt_allocator allocator, qcc_dtype dtype, int rank, const int64_t *dims,
                            const void *data);
/* The elements of `base` in another shape. */
rt_tensor *rt_tensor_alias(rt_tensor *base, int rank, const int64_t *dims);
rt_tensor *rt_tensor_bundle(rt_tensor *const parts[RT_PART_COUNT]);

/* Both allow NULL. */
rt_tensor *rt_tensor_retain(rt_tensor *tensor);
void rt_tensor_release(rt_tensor *tensor);
/* Stores a new reference to `tensor`, which may be NULL, and releases what `*holder` had. */
void rt_tensor_assign(rt_tensor **holder, rt_tensor *tensor);
/* Frees the forms until they are next needed. No run may be reading the tensor. */
void rt_tensor_drop_forms(rt_tensor *tensor);
/* Gives the memory of the elements back to the system, if nothing else shares them. The caller has
 * the only reference, and will read nothing but the forms from now on. */
void rt_tensor_discard_elements(rt_tensor *tensor);

size_t rt_tensor_bytes(const rt_tensor *tensor);
qcc_array rt_tensor_array(const rt_tensor *tensor, const char *name);
/* SIZE_MAX if the shape is impossible. */
size_t rt_array_bytes(const qcc_array *array);
/* Drops each axis of size 1 whose bit is set in `mask`; bit 0 is for the first axis. */
void rt_hide_axes(qcc_array *array, int64_t mask);
/* What is wrong with an array from the caller, to follow "it has"; or NULL. */
const char *rt_array_flaw(const qcc_array *array);

/* Single elements. Integers are for integer and bool tensors; any element reads as a real. */
int64_t rt_get_integer(const rt_tensor *tensor, int64_t index);
void rt_set_integer(rt_tensor *tensor, int64_t index, int64_t value);
double rt_get_real(const rt_tensor *tensor, int64_t index);
/* Rounds to a float type, or truncates to any other. */
void rt_set_real(rt_tensor *tensor, int64_t index, double value);

/* Such as "f32[7, 64]". */
rt_short_text rt_describe_shape(qcc_dtype dtype, int rank, const int64_t *dims);

/* The value of a module's attribute, shared by the module and the programs compiled from it. */
typedef struct rt_slot {
    atomic_int references;
    rt_tensor *tensor; /* NULL before the first store, and once the value has been released. */
    bool changed;      /* Since the slot was made. */
} rt_slot;

#define RT_NO_VALUE_MESSAGE "@%s has no value: it has not been set yet, or has been released"

rt_slot *rt_slot_new(rt_allocator allocator, rt_tensor *tensor);
rt_slot *rt_slot_retain(rt_slot *slot);
void rt_slot_release(rt_slot *slot);
void rt_slot_store(rt_slot *slot, rt_tensor *tensor);

#endif
