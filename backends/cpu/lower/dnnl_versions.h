// The calls that differ between oneDNN 2 and 3. A description is empty if oneDNN has no kernel.
#ifndef TINYRT_BACKENDS_CPU_LOWER_DNNL_VERSIONS_H_
#define TINYRT_BACKENDS_CPU_LOWER_DNNL_VERSIONS_H_

#include "oneapi/dnnl/dnnl.hpp"

namespace tinyrt::cpu {

struct ConvShapes {
  dnnl::memory::desc source;
  dnnl::memory::desc weights;
  dnnl::memory::desc bias;
  dnnl::memory::desc target;
  dnnl::memory::dims strides;
  dnnl::memory::dims gaps;  // The dilations less one.
  dnnl::memory::dims before;
  dnnl::memory::dims after;
};

inline dnnl::convolution_forward::primitive_desc DescribeForward(
    const dnnl::engine& engine, const ConvShapes& s, const dnnl::primitive_attr& attributes,
    dnnl::prop_kind kind = dnnl::prop_kind::forward_inference) {
  constexpr auto kDirect = dnnl::algorithm::convolution_direct;
#if DNNL_VERSION_MAJOR >= 3
  return {engine,    kind,   kDirect,  s.source, s.weights,  s.bias, s.target,
          s.strides, s.gaps, s.before, s.after,  attributes, true};
#else
  return {
      {kind, kDirect, s.source, s.weights, s.bias, s.target, s.strides, s.gaps, s.before, s.after},
      attributes,
      engine,
      true};
#endif
}

inline dnnl::convolution_backward_data::primitive_desc DescribeInputGradient(
    const dnnl::engine& engine, const ConvShapes& s, const dnnl::primitive_attr& attributes) {
  constexpr auto kDirect = dnnl::algorithm::convolution_direct;
  const auto hint = DescribeForward(engine, s, attributes, dnnl::prop_kind::forward_training);
  if (!hint) return {};
#if DNNL_VERSION_MAJOR >= 3
  return {engine, kDirect,  s.source, s.weights, s.target,   s.strides,
          s.gaps, s.before, s.after,  hint,      attributes, true};
#else
  return {{kDirect, s.source, s.weights, s.target, s.strides, s.gaps, s.before, s.after},
          attributes,
          engine,
          hint,
          true};
#endif
}

inline dnnl::convolution_backward_weights::primitive_desc DescribeWeightGradient(
    const dnnl::engine& engine, const ConvShapes& s, const dnnl::primitive_attr& attributes) {
  constexpr auto kDirect = dnnl::algorithm::convolution_direct;
  const auto hint = DescribeForward(engine, s, attributes, dnnl::prop_kind::forward_training);
  if (!hint) return {};
#if DNNL_VERSION_MAJOR >= 3
  return {engine, kDirect,  s.source, s.weights, s.bias,     s.target, s.strides,
          s.gaps, s.before, s.after,  hint,      attributes, true};
#else
  return {{kDirect, s.source, s.weights, s.bias, s.target, s.strides, s.gaps, s.before, s.after},
          attributes,
          engine,
          hint,
          true};
#endif
}

}  // namespace tinyrt::cpu

#endif  // TINYRT_BACKENDS_CPU_LOWER_DNNL_VERSIONS_H_
