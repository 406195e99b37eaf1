#include "ir/view.h"

#include "tests/support/scratch.h"

#include <stdlib.h>

static ir_dim number(int64_t value)
{
    return ir_dim_const(test_ctx, value);
}

static const char *describe(const ir_view *view)
{
    ir_text text = {test_ctx->arena};
    ir_put_dim(&text, view->offset);
    for (int i = 0; i < view->shape.rank; i++) {
        ir_puts(&text, i ? ", " : "; ");
        ir_put_dim(&text, view->strides[i]);
    }
    return ir_string(&text);
}

START_TEST(strides_follow_named_sizes)
{
    ir_dim n = ir_dim_symbol(test_ctx, "n"), t = ir_dim_symbol(test_ctx, "t");
    ir_view whole = ir_dense_view(test_ctx, &(ir_shape){3, {n, t, number(12)}});
    ck_assert_str_eq(describe(&whole), "0; 12 * t, 12, 1");
    ck_assert(ir_view_is_dense(test_ctx, &whole));

    ir_view_take(test_ctx, &whole, 2, &(ir_shape){3, {n, t, number(4)}});
    ir_view part = ir_view_take(test_ctx, &whole, 2, &(ir_shape){3, {n, t, number(8)}});
    ck_assert_str_eq(describe(&part), "4; 12 * t, 12, 1");
    ck_assert(!ir_view_is_dense(test_ctx, &part) && ir_view_has_dense_rows(&part));

    ir_dim rows = ir_dim_mul(test_ctx, n, t);
    ck_assert(ir_view_reshape(test_ctx, &part, &(ir_shape){3, {rows, number(2), number(4)}}));
    ck_assert_str_eq(describe(&part), "4; 12, 4, 1");
    ck_assert(
        !ir_view_reshape(test_ctx, &part, &(ir_shape){1, {ir_dim_affine(test_ctx, rows, 8, 0)}}));
    ck_assert_str_eq(describe(&part), "4; 12, 4, 1");
}

START_TEST(a_broadcast_axis_does_not_move)
{
    ir_view view = ir_dense_view(test_ctx, &(ir_shape){2, {number(3), number(1)}});
    ir_view_broadcast(test_ctx, &view, &(ir_shape){3, {number(2), number(3), number(5)}});
    ck_assert_str_eq(describe(&view), "0; 0, 1, 0");
    ck_assert(!ir_view_has_dense_rows(&view));
}

START_TEST(a_symbol_broadcasts_only_when_it_is_one)
{
    ir_dim n = ir_dim_symbol(test_ctx, "n");
    ir_view view = ir_dense_view(test_ctx, &(ir_shape){2, {n, number(3)}});
    ir_view_broadcast(test_ctx, &view, &(ir_shape){2, {number(5), number(3)}});
    ir_table bindings = {test_ctx->arena};
    *ir_pointer_place(&bindings, n) = (void *)number(_i ? 5 : 1);
    ck_assert(ir_dim_is(ir_dim_substitute(test_ctx, view.strides[0], &bindings), _i ? 3 : 0));
}

/* Where the element lies that is at `index` in row-major order. */
static int64_t address(const ir_view *view, int64_t index)
{
    int64_t at = view->offset->constant;
    for (int i = view->shape.rank - 1; i >= 0; i--) {
        at += index % view->shape.dims[i]->constant * view->strides[i]->constant;
        index /= view->shape.dims[i]->constant;
    }
    return at;
}

static ir_shape random_shape(int64_t count)
{
    ir_shape shape = {1 + (int)(random() % 4)};
    for (int i = 0; i < shape.rank; i++) {
        int64_t size = i + 1 < shape.rank ? 1 + random() % 4 : count;
        size = count % size ? 1 : size;
        shape.dims[i] = number(size);
        count /= size;
    }
    return shape;
}

/* Dense, but for axes that are padded or repeated at random. */
static ir_view random_view(int64_t count)
{
    ir_view view = {random_shape(count), number(5)};
    int64_t stride = 1;
    for (int i = view.shape.rank - 1; i >= 0; i--) {
        stride += random() % 4 == 0;
        view.strides[i] = number(random() % 8 ? stride : 0);
        stride *= view.shape.dims[i]->constant;
    }
    return view;
}

START_TEST(reshaping_keeps_every_element_in_place)
{
    enum { COUNT = 24 };
    srandom(1);
    for (int round = 0; round < 3000; round++) {
        ir_view before = random_view(COUNT), after = before;
        ir_shape shape = random_shape(COUNT);
        bool possible = ir_view_reshape(test_ctx, &after, &shape), dense = true, same = true;
        for (int64_t i = 0; i < COUNT; i++) {
            dense &= address(&before, i) == address(&before, 0) + i;
            same &= address(&before, i) == address(&after, i);
        }
        ck_assert(same && dense == ir_view_is_dense(test_ctx, &before));
        ck_assert(possible ? ir_same_shape(&after.shape, &shape) : !dense);
    }
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("ir/view");
    TCase *tests = test_scratch_case(suite, "view");
    tcase_add_test(tests, strides_follow_named_sizes);
    tcase_add_test(tests, a_broadcast_axis_does_not_move);
    tcase_add_loop_test(tests, a_symbol_broadcasts_only_when_it_is_one, 0, 2);
    tcase_add_test(tests, reshaping_keeps_every_element_in_place);
    return suite;
}
