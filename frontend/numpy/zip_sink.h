/* Has libzip write an archive to a descriptor. Given a path, it would make a temporary file of its
 * own, which a kill would leave behind. */
#ifndef QCC_FRONTEND_NUMPY_ZIP_SINK_H
#define QCC_FRONTEND_NUMPY_ZIP_SINK_H

#include <zip.h>

typedef struct fe_zip_sink {
    int descriptor; /* Of an empty file that can seek. Needed only by zip_close. */
    int problem;    /* The errno of a failed write. */
} fe_zip_sink;

/* An empty archive, which `sink` must outlive. NULL if memory is short. */
zip_t *fe_new_zip(fe_zip_sink *sink);

#endif
