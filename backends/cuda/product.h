// A matrix product on cuBLASLt, with its algorithm chosen.
#ifndef TINYRT_BACKENDS_CUDA_PRODUCT_H_
#define TINYRT_BACKENDS_CUDA_PRODUCT_H_

#include <cstddef>
#include <cstdint>

#include "backends/cuda/gpu.h"

namespace tinyrt::cuda {

// y = alpha a b + bias in row-major float32, `stack` times over.
struct ProductShape {
  bool transposed_a;
  bool transposed_b;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  int64_t stack;
  // The number of matrices in a and in b: `stack`, or 1 for an operand that is broadcast.
  int64_t a_stack;
  int64_t b_stack;
  float alpha = 1;
  bool bias = false;  // A number per column.
};

class Product {
 public:
  Product(const Gpu& gpu, const ProductShape& shape);

  size_t workspace_bytes() const { return choice_.workspaceSize; }

  // The caller holds the GPU's mutex.
  void Queue(const Lane& lane, const float* a, const float* b, const float* bias, float* y,
             void* workspace) const;

 private:
  cublasLtHandle_t blas_;
  float alpha_;
  Owned<cublasLtMatmulDesc_t> operation_;
  Owned<cublasLtMatrixLayout_t> a_;
  Owned<cublasLtMatrixLayout_t> b_;
  Owned<cublasLtMatrixLayout_t> y_;
  cublasLtMatmulHeuristicResult_t choice_ = {};
};

}  // namespace tinyrt::cuda

#endif  // TINYRT_BACKENDS_CUDA_PRODUCT_H_
