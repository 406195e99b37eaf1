/* Dense row-major tensors, shared by reference count and unchanged once they are shared. */
#ifndef QCC_RUNTIME_TENSOR_H
#define QCC_RUNTIME_TENSOR_H

#include "runtime/array.h"
#include "runtime/pack/form_kind.h"
#include "runtime/pages.h"

/* A packed weight is a bundle of four tensors. */
typedef enum rt_part { RT_CODES, RT_SCALE, RT_ZERO_POINT, RT_BIAS, RT_PART_COUNT } rt_part;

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
    _Atomic(void *) forms[RT_FORM_COUNT]; /* The packed forms, each made on first need. */
    bool packed_only;   /* Whether a standalone object holds the forms, and `data` holds nothing. */
    atomic_int packers; /* How many runs are now making a form from `data`. */
};

/* The constructors return a new reference, or NULL if memory is short or the shape is too large. */
rt_tensor *rt_tensor_new(rt_allocator allocator, qcc_dtype dtype, int rank, const int64_t *dims);
/* A tensor that uses `data` inside `mapping`, or a copy if `data` is misaligned. The caller has
 * checked its size. */
rt_tensor *rt_tensor_map(rt_allocator allocator, qcc_dtype dtype, int rank, const int64_t *dims,
                         rt_mapping *mapping, const void *data);
/* A tensor that uses `data`, which must outlive it. */
rt_tensor *rt_tensor_borrow(rt_allocator allocator, qcc_dtype dtype, int rank, const int64_t *dims,
                            const void *data);
/* The elements of `base` in another shape. */
rt_tensor *rt_tensor_alias(rt_tensor *base, int rank, const int64_t *dims);
rt_tensor *rt_tensor_bundle(rt_tensor *const parts[RT_PART_COUNT]);

/* Retaining and releasing both allow NULL. */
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
/* Single elements. Integers are for integer and bool tensors; any element reads as a real. A u64
 * passes through an int64_t with the same bits. */
int64_t rt_get_integer(const rt_tensor *tensor, int64_t index);
void rt_set_integer(rt_tensor *tensor, int64_t index, int64_t value);
double rt_get_real(const rt_tensor *tensor, int64_t index);
/* Rounds to a float type, or truncates to any other. */
void rt_set_real(rt_tensor *tensor, int64_t index, double value);

#endif
