// Comparisons, Boolean ops, Where, casts and quantisation.
#include <cmath>
#include <functional>

#include "ops/broadcast.h"
#include "ops/family.h"

namespace tinyrt {
namespace {

using Quantisation = attr::Axis<1>;
struct Cast : Schema {
  DType to = static_cast<DType>(Int("to", 0));
};
struct IsInf : Schema {
  bool negative = Flag("detect_negative", true);
  bool positive = Flag("detect_positive", true);
};

Op::Types InferTest(const Attributes& /*attributes*/, Operands in) {
  ASSIGN_OR_RETURN(const Shape shape, BroadcastAll(in));
  return Yields(shape, DType::kBool);
}

template <typename Test>
absl::Status RunTest(const Attributes& /*attributes*/, Refs in, Refs out) {
  for (int64_t i = 0, size = out[0].size(); i < size; ++i) {
    const int64_t a = SourceIndex(i, out[0].shape, in[0].shape);
    const int64_t b = SourceIndex(i, out[0].shape, in[1].shape);
    out[0].as<bool>()[i] = IsFloat(in[0].dtype) ? Test()(in[0].real(a), in[1].real(b))
                                                : Test()(in[0].integer(a), in[1].integer(b));
  }
  return absl::OkStatus();
}

ValueIds ExpandNot(Emitter& e) { return {e.Emit("Xor", {e.input(0), e.Scalar(1, DType::kBool)})}; }

ValueIds ExpandIsNaN(Emitter& e) {
  return {e.Emit("Not", {e.Emit("Equal", {e.input(0), e.input(0)})})};
}

ValueIds ExpandIsInf(Emitter& e) {
  // A sign that is not to be detected is compared with NaN, which nothing equals.
  const auto equals = [&](bool wanted, double infinity) {
    return e.Emit("Equal", {e.input(0), e.Scalar(wanted ? infinity : NAN)});
  };
  const auto detect = e.As<IsInf>();
  return {e.Emit("Or", {equals(detect.positive, HUGE_VAL), equals(detect.negative, -HUGE_VAL)})};
}

Op::Types InferWhere(const Attributes& /*attributes*/, Operands in) {
  if (in[1].dtype != in[2].dtype) {
    return Invalid("it chooses between ", NameOf(in[1].dtype), " and ", NameOf(in[2].dtype));
  }
  ASSIGN_OR_RETURN(const Shape shape, BroadcastAll(in));
  return Yields(shape, in[1].dtype);
}

absl::Status RunWhere(const Attributes& /*attributes*/, Refs in, Refs out) {
  for (int64_t i = 0, size = out[0].size(); i < size; ++i) {
    const TensorRef& chosen =
        in[in[0].integer(SourceIndex(i, out[0].shape, in[0].shape)) != 0 ? 1 : 2];
    out[0].Copy(i, chosen, SourceIndex(i, out[0].shape, chosen.shape));
  }
  return absl::OkStatus();
}

void WhereGradient(Backward& b) {
  if (b.Needs(1)) b.Give(1, b.Emit("Where", {b.input(0), b.gradient(), b.Scalar(0)}));
  if (b.Needs(2)) b.Give(2, b.Emit("Where", {b.input(0), b.Scalar(0), b.gradient()}));
}

Op::Types InferCast(const Attributes& attributes, Operands in) {
  return Yields(in[0].shape, attributes.As<Cast>().to);
}

absl::Status RunCast(const Attributes& /*attributes*/, Refs in, Refs out) {
  Convert(in[0], out[0]);
  return absl::OkStatus();
}

void CastGradient(Backward& b) { b.Give(0, b.Cast(b.gradient(), b.dtype(b.input(0)))); }

ValueIds ExpandCast(Emitter& e) {
  return e.As<Cast>().to == e.dtype(e.input(0)) ? e.inputs() : ValueIds();
}

ValueIds ExpandCastLike(Emitter& e) { return {e.Cast(e.input(0), e.dtype(e.input(1)))}; }

// The scale or zero point at input `i`, as floats that broadcast per tensor or per axis.
ValueId Parameter(Emitter& e, size_t i) {
  const ValueId value = e.Cast(e.input(i), DType::kFloat32);
  if (Product(e.shape(value)) == 1) return e.Reshape(value, {});
  const size_t rank = e.rank(e.input(0));
  return e.AlongAxis(value, e.Axis(e.As<Quantisation>().axis, rank), rank);
}

// (x, scale, zero)
ValueIds ExpandDequantize(Emitter& e) {
  ValueId x = e.Cast(e.input(0), DType::kFloat32);
  if (e.Has(2)) x = e.Emit("Sub", {x, Parameter(e, 2)});
  return {e.Emit("Mul", {x, Parameter(e, 1)})};
}

ValueIds ExpandQuantize(Emitter& e) {
  const DType dtype = e.Has(2) ? e.dtype(e.input(2)) : DType::kUint8;
  e.Require(dtype == DType::kUint8 || dtype == DType::kInt8, "it gives uint8 or int8, not ",
            NameOf(dtype));
  ValueId x = e.Emit("Round", {e.Emit("Div", {e.input(0), Parameter(e, 1)})});
  if (e.Has(2)) x = e.Emit("Add", {x, Parameter(e, 2)});
  const double least = dtype == DType::kInt8 ? -128 : 0;
  return {e.Cast(e.Emit("Clip", {x, e.Scalar(least), e.Scalar(least + 255)}), dtype)};
}

}  // namespace

std::vector<Op> LogicOps() {
  const auto test = [](std::string_view name, std::string_view inputs, decltype(Op::run) run) {
    return Op{name, inputs, {}, InferTest, run, nullptr, kOnnx};
  };
  return {
      test("Equal", "as", RunTest<std::equal_to<>>),
      test("Greater", "as", RunTest<std::greater<>>),
      test("GreaterOrEqual", "as", RunTest<std::greater_equal<>>),
      test("Less", "as", RunTest<std::less<>>),
      test("LessOrEqual", "as", RunTest<std::less_equal<>>),
      test("And", "bb", RunTest<std::logical_and<>>),
      test("Or", "bb", RunTest<std::logical_or<>>),
      test("Xor", "bb", RunTest<std::not_equal_to<>>),
      Composite("Not", "b", {}, ExpandNot),
      Composite("IsNaN", "f", {}, ExpandIsNaN),
      Composite("IsInf", "f", Declare<IsInf>(), ExpandIsInf),
      {"Where", "baa", {}, InferWhere, RunWhere, WhereGradient, kOnnx},
      {"Cast", "a", Declare<Cast>(), InferCast, RunCast, CastGradient, kOnnx, ExpandCast},
      Composite("CastLike", "aa", {}, ExpandCastLike),
      Composite("DequantizeLinear", "af|s", Declare<Quantisation>(), ExpandDequantize),
      Composite("QuantizeLinear", "ff|a", Declare<Quantisation>(), ExpandQuantize),
  };
}

}  // namespace tinyrt
