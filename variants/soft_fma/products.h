/* A tile of a float32 matrix product, with the bits of fused multiply-adds, for vector units that
 * have none. */
#ifndef VARIANTS_SOFT_FMA_PRODUCTS_H
#define VARIANTS_SOFT_FMA_PRODUCTS_H

#include <stddef.h>

enum { SOFT_ROWS = 8, SOFT_COLUMNS = 16 };

/* For each step in order, sums[i][j] = fma(x[i][step], y[j][step], sums[i][j]). Strides count
 * elements. The other columns of the first n_rows sums must hold some value, which they may lose.
 */
void fm_soft_products(float sums[][SOFT_COLUMNS], size_t n_rows, size_t n_columns, size_t n_steps,
                      const float *x, ptrdiff_t x_row_stride, ptrdiff_t x_step_stride,
                      const float *y, ptrdiff_t y_column_stride, ptrdiff_t y_step_stride);

#endif
