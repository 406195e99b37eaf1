/* Blocks, mapped files, and the tensors that own them. */
#include "runtime/slot.h"
#include "tests/support/suite.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define THIS_FILE QCC_SOURCE_DIR "/tests/runtime/memory_test.c"

typedef struct ledger {
    int allocations;
    size_t live_bytes;
    bool exhausted;
} ledger;

static void *allocate(void *user, size_t size, size_t alignment)
{
    ledger *books = user;
    void *memory;
    if (books->exhausted || posix_memalign(&memory, alignment, size) != 0)
        return NULL;
    books->allocations++;
    books->live_bytes += size;
    return memory;
}

static void release(void *user, void *memory, size_t size)
{
    ((ledger *)user)->live_bytes -= size;
    free(memory);
}

static rt_allocator counted(ledger *books)
{
    return (rt_allocator){allocate, release, books};
}

/* From the heap, from pages, and from huge pages. */
static const size_t block_sizes[] = {1, 1000, 256 << 10, (2 << 20) + 1};

START_TEST(blocks_are_aligned_and_zeroed)
{
    size_t size = block_sizes[_i];
    char *block = rt_alloc_zeroed((rt_allocator){0}, size);
    ck_assert_ptr_nonnull(block);
    ck_assert_uint_eq((uintptr_t)block % RT_ALIGNMENT, 0);
    ck_assert(block[0] == 0 && memcmp(block, block + 1, size - 1) == 0);
    rt_free(block);
}

START_TEST(impossible_sizes_are_refused)
{
    const int64_t half = INT64_C(1) << 20;
    ck_assert_ptr_null(rt_alloc((rt_allocator){0}, SIZE_MAX));
    ck_assert_int_eq(rt_element_count(0, NULL), 1);
    ck_assert_int_eq(rt_element_count(2, (int64_t[]){half, half}), RT_MAX_ELEMENTS);
    ck_assert_int_eq(rt_element_count(2, (int64_t[]){half, half + 1}), -1);
    ck_assert_int_eq(rt_element_count(2, (int64_t[]){0, half}), 0);
    ck_assert_int_eq(rt_element_count(3, (int64_t[]){0, half, half + 1}), -1);
    ck_assert_ptr_null(rt_tensor_new((rt_allocator){0}, QCC_U8, 1, (int64_t[]){-1}));
}

START_TEST(a_buffer_allocates_only_to_grow)
{
    ledger books = {0};
    rt_buffer buffer = {0};
    ck_assert(rt_reserve(counted(&books), &buffer, 100));
    ck_assert(rt_reserve(counted(&books), &buffer, 10));
    ck_assert(rt_reserve(counted(&books), &buffer, 100));
    ck_assert_int_eq(books.allocations, 1);

    books.exhausted = true;
    ck_assert(!rt_reserve(counted(&books), &buffer, 101));
    ck_assert_uint_eq(buffer.capacity, 0);
    ck_assert_uint_eq(books.live_bytes, 0);
}

START_TEST(an_alias_in_a_slot_keeps_its_elements)
{
    ledger books = {0};
    rt_tensor *base = rt_tensor_new(counted(&books), QCC_I8, 1, (int64_t[]){6});
    rt_set_integer(base, 5, -128);
    rt_tensor *alias = rt_tensor_alias(base, 2, (int64_t[]){2, 3});
    rt_slot *slot = rt_slot_new(counted(&books), alias);
    rt_tensor_release(base);
    rt_tensor_release(alias);

    ck_assert(!slot->changed);
    rt_slot_store(slot, slot->tensor);
    ck_assert(slot->changed);
    ck_assert_int_eq(rt_get_integer(slot->tensor, 5), -128);
    rt_slot_release(slot);
    ck_assert_uint_eq(books.live_bytes, 0);
}

START_TEST(mapped_tensors_are_copied_only_if_misaligned)
{
    ledger books = {0};
    rt_mapping *file;
    int descriptor = open(THIS_FILE, O_RDONLY);
    ck_assert_int_eq(rt_mapping_new(counted(&books), "", descriptor, 16, &file, NULL), QCC_OK);
    close(descriptor);
    rt_tensor *aligned = rt_tensor_map(counted(&books), QCC_I32, 0, NULL, file, file->data + 4);
    rt_tensor *copied = rt_tensor_map(counted(&books), QCC_I32, 0, NULL, file, file->data + 3);
    ck_assert_ptr_eq(aligned->data, file->data + 4);
    ck_assert_uint_eq((uintptr_t)copied->data % sizeof(int32_t), 0);

    rt_mapping_release(file);
    ck_assert_mem_eq(aligned->data, "lock", 4); /* From the first line. */
    ck_assert_mem_eq(copied->data, "Bloc", 4);
    rt_tensor_release(aligned);
    rt_tensor_release(copied);
    ck_assert_uint_eq(books.live_bytes, 0);
}

START_TEST(mapping_says_why_it_fails)
{
    ledger books = {0};
    rt_mapping *file;
    qcc_error error;
    qcc_status status = rt_mapping_new(counted(&books), "closed", -1, 16, &file, &error);
    ck_assert_int_eq(status, QCC_IO_ERROR);
    ck_assert_str_eq(error.message, "closed: error: cannot map the file: Bad file descriptor");
    ck_assert_uint_eq(books.live_bytes, 0);
}

Suite *test_suite(void)
{
    TCase *tests = tcase_create("memory");
    tcase_add_loop_test(tests, blocks_are_aligned_and_zeroed, 0, RT_COUNT(block_sizes));
    tcase_add_test(tests, impossible_sizes_are_refused);
    tcase_add_test(tests, a_buffer_allocates_only_to_grow);
    tcase_add_test(tests, an_alias_in_a_slot_keeps_its_elements);
    tcase_add_test(tests, mapped_tensors_are_copied_only_if_misaligned);
    tcase_add_test(tests, mapping_says_why_it_fails);
    Suite *suite = suite_create("runtime/memory");
    suite_add_tcase(suite, tests);
    return suite;
}
