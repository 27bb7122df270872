#include "tests/ops/cases.h"

namespace tinyrt::test {
namespace {

using Cases = std::vector<OpCase>;

Tensor Longs(const Ints& values) { return Tensor::Of(values, {std::ssize(values)}); }
ValueId Step(CaseGraph& g) { return g.Fixed(Tensor::Of<int64_t>({7}, {})); }

// One op on random inputs of these shapes.
OpCase Single(const std::string& name, const std::string& op, const std::vector<Shape>& shapes,
              const Given& attributes = {}) {
  return {name, [=](CaseGraph& g) {
            ValueIds inputs;
            for (const Shape& shape : shapes) inputs.push_back(g.In(shape));
            return ValueIds{g.ApplyAll(op, inputs, attributes)[0]};
          }};
}

ValueId Conv(CaseGraph& g, ValueId x, const Shape& weights, const Given& attributes = {}) {
  return g.Apply("Conv", {x, g.In(weights, -0.3F, 0.3F), g.In({weights[0]})}, attributes);
}
ValueId Relu(CaseGraph& g, ValueId x) { return g.Apply("Relu", {x}); }
ValueId Halve(CaseGraph& g, ValueId x) {
  return g.Apply("MaxPool", {x}, {{"kernel_shape", Ints{2, 2}}, {"strides", Ints{2, 2}}});
}
ValueId Drop(CaseGraph& g, ValueId x) {
  return g.Apply("RandomDropout", {x, Step(g)}, {{"ratio", Floats{0.4F}}, {"key", Ints{-5}}});
}
ValueIds Norm(CaseGraph& g, const std::string& op, ValueId x) {
  const Shape channels = {g.graph.value(x).type->shape[1]};
  return g.ApplyAll(op,
                    {x, g.In(channels, 0.5F, 2), g.In(channels), g.Fixed(Random(channels, 50)),
                     g.Fixed(Random(channels, 51, 0.5F, 2))},
                    {{"epsilon", Floats{1e-3F}}, {"momentum", Floats{0.8F}}});
}

Cases Convolutions() {
  return {
      Single("conv_3x3", "Conv", {{3, 8, 7, 9}, {16, 8, 3, 3}, {16}}),
      Single("conv_first_layer", "Conv", {{4, 3, 18, 17}, {32, 3, 3, 3}, {32}},
             {{"pads", Ints{1, 1, 1, 1}}}),
      Single("conv_odd_channels", "Conv", {{5, 7, 6, 5}, {29, 7, 2, 3}}),
      Single("conv_one_channel", "Conv", {{3, 1, 6, 6}, {1, 1, 3, 3}, {1}}),
      Single("conv_1x1", "Conv", {{3, 12, 5, 4}, {20, 12, 1, 1}, {20}}),
      Single("conv_one_image", "Conv", {{1, 8, 9, 9}, {16, 8, 3, 3}, {16}}),
      Single("conv_one_pixel_out", "Conv", {{4, 6, 5, 5}, {12, 6, 5, 5}, {12}}),
      Single("conv_strided", "Conv", {{3, 5, 11, 10}, {9, 5, 3, 3}, {9}},
             {{"strides", Ints{2, 3}}}),
      Single("conv_uneven_pads", "Conv", {{3, 4, 6, 7}, {6, 4, 3, 2}},
             {{"pads", Ints{0, 1, 2, 0}}}),
      Single("conv_pads_wider_than_window", "Conv", {{3, 4, 4, 4}, {5, 4, 2, 2}, {5}},
             {{"pads", Ints{2, 3, 2, 2}}}),
      Single("conv_dilated", "Conv", {{3, 4, 10, 9}, {8, 4, 3, 3}},
             {{"dilations", Ints{2, 3}}, {"pads", Ints{1, 2, 1, 2}}}),
      Single("conv_dilated_far", "Conv", {{2, 8, 7, 7}, {8, 8, 3, 3}},
             {{"dilations", Ints{4, 4}}, {"pads", Ints{4, 4, 4, 4}}}),
      Single("conv_grouped", "Conv", {{3, 6, 7, 7}, {9, 2, 3, 3}, {9}}, {{"group", Ints{3}}}),
      Single("conv_depthwise", "Conv", {{2, 16, 8, 8}, {16, 1, 3, 3}, {16}},
             {{"group", Ints{16}}, {"pads", Ints{1, 1, 1, 1}}, {"strides", Ints{2, 2}}}),
      Single("conv_same_upper", "Conv", {{3, 3, 8, 7}, {4, 3, 3, 2}},
             {{"auto_pad", "SAME_UPPER"}, {"strides", Ints{2, 2}}}),
      Single("conv_same_lower", "Conv", {{3, 3, 6, 7}, {4, 3, 2, 4}}, {{"auto_pad", "SAME_LOWER"}}),
      Single("conv_1d", "Conv", {{3, 4, 19}, {6, 4, 5}, {6}},
             {{"pads", Ints{2, 1}}, {"strides", Ints{2}}}),
      Single("conv_3d", "Conv", {{2, 3, 5, 4, 6}, {4, 3, 3, 2, 3}, {4}},
             {{"pads", Ints{1, 0, 1, 2, 1, 0}}, {"strides", Ints{2, 1, 2}}}),
      Single("conv_many_weights", "Conv", {{3, 88, 3, 3}, {88, 88, 3, 3}, {88}},
             {{"pads", Ints{1, 1, 1, 1}}}),
      Single("conv_no_images", "Conv", {{0, 2, 4, 4}, {3, 2, 3, 3}, {3}}),
  };
}

Cases Products() {
  return {
      Single("gemm_dense", "Gemm", {{7, 50}, {10, 50}, {10}}, {{"transB", Ints{1}}}),
      Single("gemm_plain", "Gemm", {{5, 9}, {9, 37}}),
      Single("gemm_many_rows", "Gemm", {{700, 24}, {33, 24}, {33}}, {{"transB", Ints{1}}}),
      Single("gemm_many_weights", "Gemm", {{5, 300}, {260, 300}, {260}}, {{"transB", Ints{1}}}),
      Single("gemm_trans_a", "Gemm", {{6, 4}, {6, 5}, {4, 1}}, {{"transA", Ints{1}}}),
      Single("gemm_scaled", "Gemm", {{6, 4}, {5, 6}, {4, 5}},
             {{"transA", Ints{1}},
              {"transB", Ints{1}},
              {"alpha", Floats{0.5F}},
              {"beta", Floats{-2}}}),
      Single("gemm_scalar_bias", "Gemm", {{3, 4}, {4, 2}, {}}),
      Single("matmul", "MatMul", {{2, 3}, {3, 2}}),
      Single("matmul_stacks", "MatMul", {{2, 1, 3, 4}, {3, 4, 5}}),
      Single("matmul_vector_left", "MatMul", {{4}, {2, 4, 3}}),
      Single("matmul_vector_right", "MatMul", {{3, 4}, {4}}),
      Single("matmul_empty_inner", "MatMul", {{3, 0}, {0, 2}}),
  };
}

Cases Pools() {
  const auto window = [](const Ints& size) { return Given::value_type("kernel_shape", size); };
  return {
      Single("max_pool", "MaxPool", {{3, 9, 7, 6}}, {window({2, 2}), {"strides", Ints{2, 2}}}),
      Single("max_pool_overlapping", "MaxPool", {{2, 17, 7, 8}},
             {window({3, 3}), {"strides", Ints{2, 2}}, {"pads", Ints{1, 1, 1, 1}}}),
      Single("max_pool_ceil_dilated", "MaxPool", {{2, 3, 8, 9}},
             {window({2, 3}),
              {"strides", Ints{2, 3}},
              {"dilations", Ints{2, 2}},
              {"ceil_mode", Ints{1}}}),
      Single("max_pool_larger_than_input", "MaxPool", {{2, 9, 2, 5}},
             {window({3, 3}), {"strides", Ints{2, 2}}, {"ceil_mode", Ints{1}}}),
      Single("average_pool_larger_than_input", "AveragePool", {{2, 9, 5, 2}},
             {window({3, 5}),
              {"strides", Ints{2, 3}},
              {"pads", Ints{0, 1, 0, 1}},
              {"count_include_pad", Ints{1}},
              {"ceil_mode", Ints{1}}}),
      Single("max_pool_1d", "MaxPool", {{2, 3, 11}}, {window({3})}),
      Single("max_pool_3d", "MaxPool", {{2, 3, 5, 4, 6}}, {window({2, 2, 3})}),
      Single("average_pool_3d", "AveragePool", {{2, 3, 5, 4, 6}},
             {window({3, 2, 3}), {"pads", Ints{1, 0, 1, 1, 0, 1}}}),
      Single("average_pool", "AveragePool", {{3, 9, 6, 7}},
             {window({2, 3}), {"strides", Ints{2, 2}}}),
      Single("average_pool_padded", "AveragePool", {{2, 4, 5, 5}},
             {window({3, 3}), {"pads", Ints{1, 0, 2, 1}}}),
      Single("average_pool_counting_pads", "AveragePool", {{2, 4, 6, 6}},
             {window({3, 3}),
              {"pads", Ints{1, 0, 1, 2}},
              {"strides", Ints{2, 2}},
              {"count_include_pad", Ints{1}},
              {"ceil_mode", Ints{1}}}),
      Single("global_max_pool", "GlobalMaxPool", {{3, 11, 4, 5}}),
      Single("global_average_pool", "GlobalAveragePool", {{3, 11, 4, 5}}),
  };
}

Cases Elementwise() {
  return {
      Single("relu", "Relu", {{3, 5, 7}}),
      Single("relu_long", "Relu", {{70001}}),
      Single("softmax", "Softmax", {{4, 10}}),
      Single("softmax_middle_axis", "Softmax", {{2, 5, 3}}, {{"axis", Ints{1}}}),
      Single("add", "Add", {{3, 4, 5}, {3, 4, 5}}),
      Single("add_per_channel", "Add", {{2, 3, 4, 5}, {3, 1, 1}}),
      Single("add_row", "Add", {{6, 5}, {5}}),
      Single("sub_both_broadcast", "Sub", {{3, 1, 5}, {4, 1}}),
      Single("sub_from_scalar", "Sub", {{}, {4, 3}}),
      Single("mul_scalar_left", "Mul", {{1}, {4, 9}}),
      Single("mul_scalars", "Mul", {{}, {}}),
      Single("mul_empty", "Mul", {{0, 3}, {3}}),
      {"mul_by_itself",
       [](CaseGraph& g) {
         const ValueId x = g.In({4, 3});
         return ValueIds{g.Apply("Mul", {x, x})};
       }},
      {"div",
       [](CaseGraph& g) {
         return ValueIds{g.Apply("Div", {g.In({3, 4}), g.In({3, 1}, 1, 2)})};
       }},
      {"div_by_scalar",
       [](CaseGraph& g) {
         return ValueIds{g.Apply("Div", {g.In({3, 4}), g.In({}, 1, 2)})};
       }},
      Single("dropout_at_rest", "Dropout", {{3, 4}}),
      {"dropout",
       [](CaseGraph& g) {
         return ValueIds{Drop(g, g.In({5, 3, 4, 3}))};
       }},
      Single("identity", "Identity", {{2, 3}}),
      Single("flatten", "Flatten", {{2, 3, 4, 5}}, {{"axis", Ints{-2}}}),
      Single("transpose", "Transpose", {{2, 3, 4}}, {{"perm", Ints{1, 2, 0}}}),
      {"reshape",
       [](CaseGraph& g) {
         return ValueIds{g.Apply("Reshape", {g.In({4, 3, 2}), g.Constant(Longs({-1, 0, 4}))})};
       }},
  };
}

OpCase Update(const std::string& name, const std::string& op, const Given& attributes,
              float factor = 1) {
  return {name, [=](CaseGraph& g) {
            ValueIds inputs = {Step(g), g.Fixed(Tensor::Of({0.1F}, {}))};
            if (op.starts_with("Scaled"))
              inputs.insert(inputs.begin(), g.Fixed(Tensor::Of({factor}, {})));
            for (const Shape& shape : {Shape{3}, Shape{101, 203}, Shape{}}) {
              for (uint64_t i = 0; i < 3; ++i) inputs.push_back(g.Fixed(Random(shape, i)));
              if (op.ends_with("Adam")) inputs.push_back(g.Fixed(Random(shape, 3, 0.01F, 1)));
            }
            return g.ApplyAll(op, inputs, attributes);
          }};
}

// `last` is the last element of its gradients.
OpCase Scaling(const std::string& name, float clean_steps, float last) {
  return {name, [=](CaseGraph& g) {
            Tensor gradient = Random({9001}, 0);
            gradient.mutable_values<float>().back() = last;
            return g.ApplyAll("LossScale", {g.Fixed(Tensor::Of({4.0F}, {})),
                                            g.Fixed(Tensor::Of({clean_steps}, {})),
                                            g.Fixed(Random({3}, 1)), g.Fixed(gradient)});
          }};
}

OpCase Batch(const std::string& name, int64_t channels, int64_t flip, int64_t shift,
             DType pixel = DType::kUint8) {
  return {name, [=](CaseGraph& g) {
            const Dataset data = ToyDataset(9, {channels, 6, 7});
            return g.ApplyAll(IsFloat(pixel) ? "LoadFloatBatch" : "LoadBatch",
                              {g.Fixed(data.images.As(pixel)), g.Fixed(data.labels),
                               g.Fixed(Longs({8, 0, 3, 3, 5})), Step(g)},
                              {{"scale", FloatsOf(Random({channels}, 1, 0, 0.01F))},
                               {"offset", FloatsOf(Random({channels}, 2))},
                               {"flip", Ints{flip}},
                               {"max_shift", Ints{shift}},
                               {"key", Ints{11}}});
          }};
}

Cases Training() {
  return {
      {"batch_norm_fixed",
       [](CaseGraph& g) {
         return Norm(g, "BatchNormalization", g.In({3, 10, 4, 5}));
       }},
      {"batch_norm_training",
       [](CaseGraph& g) {
         return Norm(g, "BatchNormTraining", g.In({3, 37, 4, 5}));
       }},
      {"batch_norm_features",
       [](CaseGraph& g) {
         return Norm(g, "BatchNormTraining", g.In({6, 5}));
       }},
      {"batch_norm_far_from_zero",
       [](CaseGraph& g) {
         return Norm(g, "BatchNormTraining", g.In({4, 3, 9, 9}, 20, 22));
       }},
      {"cross_entropy",
       [](CaseGraph& g) {
         return ValueIds{
             g.Apply("CrossEntropy", {g.In({4, 10}, -3, 3), g.Fixed(Longs({9, 0, 4, 4}))})};
       }},
      {"cross_entropy_smoothed",
       [](CaseGraph& g) {
         return ValueIds{g.Apply("CrossEntropy",
                                 {g.In({3, 45}, 90, 99), g.Fixed(Longs({44, 0, 2}))},
                                 {{"label_smoothing", Floats{0.2F}}})};
       }},
      Batch("load_batch", 1, 0, 0),
      Batch("load_batch_augmented", 3, 1, 2),
      Batch("load_float_batch", 3, 1, 2, DType::kFloat32),
      {"all_reduce_alone",
       [](CaseGraph& g) {
         return g.ApplyAll("AllReduce", {g.Fixed(Random({2, 3, 4, 5}, 0)), g.Fixed(Random({}, 1))});
       }},
      Update("sgd", "Sgd", {{"momentum", Floats{0.9F}}}),
      Update("sgd_nesterov", "Sgd",
             {{"momentum", Floats{0.8F}}, {"nesterov", Ints{1}}, {"weight_decay", Floats{0.1F}}}),
      Update("adam", "Adam", {{"weight_decay", Floats{0.1F}}}),
      Update("adamw", "Adam", {{"decoupled_decay", Floats{0.1F}}, {"beta1", Floats{0.8F}}}),
      Update("sgd_scaled", "ScaledSgd", {{"weight_decay", Floats{0.1F}}}, 0.25F),
      Update("adam_skipped", "ScaledAdam", {{"weight_decay", Floats{0.1F}}}, 0),
      Scaling("loss_scale_stays", 5, 1),
      Scaling("loss_scale_doubles", 999, 1),
      Scaling("loss_scale_overflows", 5, INFINITY),
  };
}

OpCase Block(const std::string& name, const Shape& x, const Shape& w,
             const Given& attributes = {}) {
  return {name, [=](CaseGraph& g) {
            const ValueIds conv =
                g.ApplyAll("Conv", {g.In(x), g.In(w, -0.3F, 0.3F), g.In({w[0]})}, attributes);
            return ValueIds{Halve(g, Relu(g, conv[0]))};
          }};
}

// What backends fuse, and the near misses that they must not.
Cases Patterns() {
  return {
      Block("block_first_layer", {5, 1, 13, 12}, {32, 1, 3, 3}),
      Block("block_sparse", {5, 32, 7, 7}, {24, 32, 3, 3}),
      Block("block_sparse_odd_channels", {3, 21, 8, 7}, {15, 21, 2, 3},
            {{"pads", Ints{1, 0, 0, 2}}}),
      Block("block_sparse_strided", {3, 9, 13, 11}, {7, 9, 3, 3},
            {{"strides", Ints{2, 2}}, {"dilations", Ints{2, 1}}}),
      Block("block_sparse_many_windows", {3, 8, 26, 25}, {5, 8, 3, 3},
            {{"pads", Ints{1, 1, 1, 1}}}),
      Block("block_dilated", {3, 9, 9, 9}, {6, 9, 2, 3}, {{"dilations", Ints{1, 2}}}),
      Block("block_one_window", {4, 8, 4, 4}, {9, 8, 3, 3}),
      {"pool_before_relu",
       [](CaseGraph& g) {
         return ValueIds{Relu(g, Halve(g, Conv(g, g.In({3, 8, 8, 8}), {10, 8, 3, 3})))};
       }},
      {"block_whose_middle_is_wanted",
       [](CaseGraph& g) {
         const ValueId middle = Relu(g, Conv(g, g.In({3, 8, 6, 6}), {8, 8, 3, 3}));
         return ValueIds{Halve(g, middle), middle};
       }},
      {"conv_read_twice",
       [](CaseGraph& g) {
         const ValueId y = Conv(g, g.In({3, 4, 6, 6}), {8, 4, 3, 3});
         return ValueIds{g.Apply("Add", {Halve(g, Relu(g, y)), Halve(g, y)})};
       }},
      {"pool_of_ties",
       [](CaseGraph& g) {
         const ValueId blank = g.Fixed(Tensor(DType::kFloat32, {3, 8, 6, 6}));
         return ValueIds{Halve(g, Relu(g, Conv(g, blank, {8, 8, 3, 3})))};
       }},
      {"grouped_conv_relu",
       [](CaseGraph& g) {
         return ValueIds{Relu(g, Conv(g, g.In({3, 8, 5, 5}), {8, 4, 3, 3}, {{"group", Ints{2}}}))};
       }},
      {"residual",
       [](CaseGraph& g) {
         const ValueId x = g.In({4, 8, 5, 5});
         const ValueId y = g.Apply("Conv", {x, g.In({8, 8, 3, 3})}, {{"pads", Ints{1, 1, 1, 1}}});
         return ValueIds{g.Apply("Add", {x, Relu(g, Norm(g, "BatchNormTraining", y)[0])})};
       }},
      {"stem",
       [](CaseGraph& g) {
         const ValueId x = Relu(g, Norm(g, "BatchNormTraining", g.In({2, 16, 7, 6}))[0]);
         return g.ApplyAll(
             "MaxPool", {x},
             {{"kernel_shape", Ints{3, 3}}, {"strides", Ints{2, 2}}, {"pads", Ints{1, 1, 1, 1}}});
       }},
      {"residual_before_relu",
       [](CaseGraph& g) {
         const ValueId x = g.In({2, 72, 3, 3});
         const ValueId y = g.Apply("Add", {Norm(g, "BatchNormTraining", x)[0], x});
         return ValueIds{g.Apply("GlobalAveragePool", {Relu(g, y)})};
       }},
      {"flatten_before_dropout",
       [](CaseGraph& g) {
         const ValueId x = Relu(g, Norm(g, "BatchNormTraining", g.In({3, 8, 4, 6}))[0]);
         return ValueIds{Drop(g, g.Apply("Flatten", {Halve(g, x)}))};
       }},
      {"long_elementwise_chain",
       [](CaseGraph& g) {
         ValueId x = g.Apply("Sub", {g.In({3, 1}), g.Apply("Tanh", {g.In({2, 3, 16})})});
         x = g.Apply("Sigmoid", {g.Apply("Mul", {x, g.In({16})})});
         return ValueIds{g.Apply("Div", {g.In({2, 3, 16}), g.Apply("Add", {x, g.In({}, 1, 2)})})};
       }},
      Single("global_max_pool_large", "GlobalMaxPool", {{2, 8, 12, 13}}),
      Single("softmax_long_lines", "Softmax", {{3, 1100}}),
      Single("softmax_long_columns", "Softmax", {{2, 150, 3}}, {{"axis", Ints{1}}}),
      Single("sum_of_long_columns", "SumTo", {{2500, 9}}, {{"shape", Ints{9}}}),
      {"classifier",
       [](CaseGraph& g) {
         ValueId x = Relu(g, Conv(g, g.In({7, 3, 10, 10}), {16, 3, 3, 3}));
         x = g.Apply("Flatten", {Drop(g, Halve(g, Relu(g, Conv(g, x, {12, 16, 3, 3}))))});
         x = Relu(g, g.Apply("Gemm", {x, g.In({20, 108}, -0.2F, 0.2F), g.In({20})},
                             {{"transB", Ints{1}}}));
         x = g.Apply("MatMul", {Drop(g, x), g.In({20, 4})});
         return ValueIds{g.Apply("CrossEntropy", {x, g.Fixed(Longs({0, 1, 2, 3, 0, 1, 2}))})};
       }},
  };
}

// Shapes for which the CPU takes each of its kernels, and each way to divide them among threads.
Cases FastConvolutions() {
  const Given same = {{"pads", Ints{1, 1, 1, 1}}};
  const auto each = [](int64_t channels, Given attributes) {
    attributes["group"] = Ints{channels};
    return attributes;
  };
  return {
      Single("winograd", "Conv", {{3, 32, 12, 11}, {32, 32, 3, 3}, {32}}, same),
      Single("winograd_odd_channels", "Conv", {{4, 27, 13, 14}, {37, 27, 3, 3}},
             {{"pads", Ints{0, 2, 1, 0}}}),
      Single("winograd_one_image", "Conv", {{1, 24, 28, 24}, {24, 24, 3, 3}, {24}}, same),
      Single("winograd_by_channels", "Conv", {{2, 32, 12, 12}, {200, 32, 3, 3}, {200}}, same),
      Block("winograd_block", {4, 32, 13, 13}, {40, 32, 3, 3}),
      Single("conv_by_bands", "Conv", {{1, 3, 61, 45}, {22, 3, 7, 7}, {22}},
             {{"pads", Ints{3, 3, 3, 3}}, {"strides", Ints{2, 2}}}),
      Single("conv_by_channels", "Conv", {{1, 96, 3, 3}, {205, 96, 3, 3}, {205}}, same),
      Single("conv_1x1_one_image", "Conv", {{1, 20, 31, 17}, {45, 20, 1, 1}}),
      Single("conv_1x1_strided", "Conv", {{2, 20, 9, 8}, {16, 20, 1, 1}},
             {{"strides", Ints{2, 2}}}),
      Single("conv_1x1_strided_few_channels", "Conv", {{2, 3, 28, 28}, {16, 3, 1, 1}, {16}},
             {{"strides", Ints{2, 2}}}),
      Single("gemm_one_row", "Gemm", {{1, 400}, {333, 400}, {333}}, {{"transB", Ints{1}}}),
      Single("depthwise_one_image", "Conv", {{1, 37, 23, 20}, {37, 1, 3, 3}, {37}}, each(37, same)),
      Single(
          "depthwise_wide_window", "Conv", {{3, 3, 4, 9}, {3, 1, 7, 5}},
          each(3,
               {{"pads", Ints{9, 4, 3, 2}}, {"dilations", Ints{1, 2}}, {"strides", Ints{2, 1}}})),
      {"conv_with_every_epilogue",
       [=](CaseGraph& g) {
         const ValueId x = g.In({2, 24, 16, 12});
         ValueId y = Norm(g, "BatchNormalization", Conv(g, x, {24, 24, 3, 3}, same))[0];
         y = g.Apply("Add", {g.Apply("Mul", {g.In({24, 1, 1}), y}), g.In({1, 24, 1, 1})});
         y = g.Apply("Clamp", {g.Apply("Add", {x, y})}, {{"min", Floats{-1}}, {"max", Floats{2}}});
         y = Relu(g, g.Apply("Add", {Conv(g, y, {24, 1, 3, 3}, each(24, same)), x}));
         y = g.Apply("Add", {Conv(g, y, {24, 24, 1, 1}), y});
         g.sources.clear();  // With gradients, nothing would be fused.
         return ValueIds{y};
       }},
      {"first_layer_with_batch_norm",
       [=](CaseGraph& g) {
         const ValueId y =
             Norm(g, "BatchNormalization", Conv(g, g.In({2, 3, 9, 8}), {16, 3, 3, 3}, same))[0];
         g.sources.clear();
         return ValueIds{Halve(g, Relu(g, y))};
       }},
      {"dense_with_every_epilogue",
       [=](CaseGraph& g) {
         const ValueId x = g.In({3, 16});
         ValueId y = g.Apply("Gemm", {x, g.In({16, 16}), g.In({16})}, {{"transB", Ints{1}}});
         y = Relu(g, g.Apply("Add", {Norm(g, "BatchNormalization", y)[0], x}));
         y = g.Apply("Mul", {g.Apply("MatMul", {y, g.In({16, 5})}), g.In({5})});
         y = g.Apply("Clamp", {g.Apply("Add", {y, g.In({5})})},
                     {{"min", Floats{0}}, {"max", Floats{6}}});
         g.sources.clear();
         return ValueIds{y};
       }},
  };
}

// Ops on images that a backend holds channels-last, in batches of one and of several.
Cases Layouts() {
  using Build = std::function<ValueIds(CaseGraph&, ValueId)>;
  const auto list = [](CaseGraph& g, const Ints& values) { return g.Constant(Longs(values)); };
  const auto turn = [](CaseGraph& g, ValueId x, const Ints& order) {
    return g.Apply("Transpose", {x}, {{"perm", order}});
  };
  const auto resize = [=](const char* mode) -> Build {
    return [=](CaseGraph& g, ValueId x) {
      return g.ApplyAll("Resize", {x, g.Constant({}), g.Constant(Tensor::Of({1, 1, 2, 1.5F}, {4}))},
                        {{"mode", mode}});
    };
  };
  const std::map<std::string, Build> builds = {
      {"gated",
       [](CaseGraph& g, ValueId x) {
         const ValueId swish = g.Apply("Mul", {x, g.Apply("Sigmoid", {x})});
         return g.ApplyAll("Mul", {g.Apply("GlobalAveragePool", {swish}), swish});
       }},
      {"broadcast",
       [](CaseGraph& g, ValueId x) {
         x = g.Apply("Sub", {g.In({20, 18}), g.Apply("Mul", {x, g.In({12, 1, 1})})});
         return g.ApplyAll("Add", {x, g.In({12, 20, 1})});
       }},
      {"keras",
       [=](CaseGraph& g, ValueId x) {
         x = g.Apply("LayerNormalization", {turn(g, x, {0, 2, 3, 1}), g.In({12})});
         return ValueIds{turn(g, Halve(g, turn(g, x, {0, 3, 1, 2})), {3, 1, 0, 2})};
       }},
      {"shuffled",
       [=](CaseGraph& g, ValueId x) {
         x = turn(g, g.Apply("Reshape", {x, list(g, {0, 3, 4, 20, 18})}), {0, 2, 1, 3, 4});
         const ValueIds halves = g.ApplyAll(
             "Split", {g.Apply("Reshape", {x, list(g, {0, 12, 20, 18})})}, {{"axis", Ints{1}}}, 2);
         return g.ApplyAll("Concat", {g.Apply("Tanh", {halves[1]}), halves[0]},
                           {{"axis", Ints{1}}});
       }},
      {"dealt",
       [=](CaseGraph& g, ValueId x) {
         x = turn(g, g.Apply("Reshape", {x, list(g, {-1, 2, 360})}), {1, 0, 2});
         x = g.Apply("Reshape", {x, list(g, {2, -1, 6, 20, 18})});
         const auto half = [&](int64_t i) {
           return g.Apply("Gather", {x, g.Constant(Tensor::Of<int64_t>({i}, {}))});
         };
         return g.ApplyAll("Mul", {half(0), half(1)});
       }},
      {"mixed_up",
       [=](CaseGraph& g, ValueId x) {
         x = turn(g, g.Apply("Reshape", {x, list(g, {-1, 6, 20, 18})}), {1, 0, 2, 3});
         return g.ApplyAll("Reshape", {x, list(g, {-1, 12, 20, 18})});
       }},
      {"padded",
       [=](CaseGraph& g, ValueId x) {
         return g.ApplyAll("Pad", {x, list(g, {0, 2, 3, 0, 0, 1, -2, 4})}, {{"mode", "reflect"}});
       }},
      {"nearest", resize("nearest")},
      {"cubic", resize("cubic")},
      {"softmax",
       [](CaseGraph& g, ValueId x) {
         return g.ApplyAll("Softmax", {x}, {{"axis", Ints{1}}});
       }},
      {"mean",
       [=](CaseGraph& g, ValueId x) {
         return g.ApplyAll("ReduceMean", {x, list(g, {1})});
       }},
      {"spread",
       [](CaseGraph& g, ValueId x) {
         return g.ApplyAll(
             "ConvTranspose", {x, g.In({12, 2, 2, 3})},
             {{"strides", Ints{2, 1}}, {"group", Ints{2}}, {"output_shape", Ints{43, 19}}});
       }},
  };
  Cases cases;
  for (const auto& [name, build] : builds) {
    for (const int64_t batch : {1, 4}) {
      cases.push_back({Cat("images_", name, "_", batch), [batch, build = build](CaseGraph& g) {
                         return build(g, Conv(g, g.In({batch, 2, 20, 18}), {12, 2, 1, 1}));
                       }});
    }
  }
  cases.push_back({"chosen_rows", [=](CaseGraph& g) {
                     const ValueId rows = g.Fixed(Tensor::Of<int64_t>({4, -1, 0}, {3, 1}));
                     const ValueId x = g.Fixed(Random({7, 5}, 0));
                     const ValueId chosen = g.Apply("Neg", {g.Apply("GatherND", {x, rows})});
                     return g.ApplyAll("ScatterElements",
                                       {x, g.Apply("Expand", {rows, list(g, {3, 5})}), chosen});
                   }});
  cases.push_back(
      {"moved_bytes", [=](CaseGraph& g) {
         ValueId x = g.Fixed(Random({2, 6, 5, 7}, 0, 0, 255).As(DType::kUint8));
         x = g.Apply("Concat", {x, turn(g, turn(g, x, {1, 0, 3, 2}), {1, 0, 3, 2})},
                     {{"axis", Ints{1}}});
         return g.ApplyAll("Pad", {turn(g, x, {2, 1, 0, 3}), list(g, {0, 1, 0, 2, 1, 0, 0, -1})});
       }});
  cases.push_back({"embedding", [](CaseGraph& g) {
                     return g.ApplyAll(
                         "Gather",
                         {g.In({7, 5}), g.Fixed(Tensor::Of<int64_t>({4, 0, 4, -1, 6, 2}, {2, 3}))});
                   }});
  cases.push_back({"winners", [](CaseGraph& g) {
                     return g.ApplyAll("MaxPool", {g.Fixed(ToyDataset(2).images)},
                                       {{"kernel_shape", Ints{2, 2}}}, 2);
                   }});
  cases.push_back({"pixels", [](CaseGraph& g) {
                     return g.ApplyAll("Cast", {g.Fixed(ToyDataset(2).images)}, {{"to", Ints{1}}});
                   }});
  return cases;
}

}  // namespace

const std::vector<OpCase>& OpCases() {
  static const Cases kCases = [] {
    Cases all;
    for (const auto family : {Convolutions, Products, Pools, Elementwise, Training, Patterns,
                              FastConvolutions, Layouts, EachOp}) {
      for (OpCase& c : family()) all.push_back(std::move(c));
    }
    return all;
  }();
  return kCases;
}

}  // namespace tinyrt::test
