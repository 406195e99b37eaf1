/* The forms in which microkernels read a weight. Standalone objects hold these numbers. */
#ifndef QCC_RUNTIME_PACK_FORM_KIND_H
#define QCC_RUNTIME_PACK_FORM_KIND_H

typedef enum rt_form_kind {
    RT_FORM_PANELS,        /* GEMM panels of any element type; see panels.c. */
    RT_FORM_GROUPED_QUADS, /* i8 GEMM with AVX2; see grouped_quads.h. */
    RT_FORM_SIGNS,         /* i8 GEMM with AVX2, for short rows; see signs.c. */
    RT_FORM_TAPS,          /* i8 depthwise on x86, widened to i16; see taps.c. */
    RT_FORM_SPLIT_TAPS,    /* i8 depthwise with AVX2; see taps.c. */
    RT_FORM_WINOGRAD2,     /* i8 convolution by F(2x2, 3x3); see winograd.c. */
    RT_FORM_WINOGRAD4,     /* i8 convolution by F(4x4, 3x3); see winograd.c. */
    RT_FORM_RUNS1,         /* i8 depthwise on ARM64; see runs.c. */
    RT_FORM_RUNS2,         /* i8 GEMM with baseline NEON; see runs.c. */
    RT_FORM_RUNS4,         /* i8 GEMM with sdot; see runs.c. */
    RT_FORM_RUNS8,         /* i8 GEMM with usmmla; see runs.c. */
    RT_FORM_QUADS,         /* i8 depthwise with VNNI; see taps.c. */
    RT_FORM_TILES,         /* i8 panels whose depth is padded for AMX; see panels.c. */
    RT_FORM_COUNT
} rt_form_kind;

#endif
