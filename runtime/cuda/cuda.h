/* NVIDIA's GPUs as a device. */
#ifndef QCC_RUNTIME_CUDA_CUDA_H
#define QCC_RUNTIME_CUDA_CUDA_H

#include "runtime/standalone.h"

/* The device has an entry's name, since an object for a GPU refers to it. Nothing else in the
 * runtime does, so --gc-sections leaves this folder out of a program for the CPU. */
extern const rt_device RT_ENTRY(cuda);

#endif
