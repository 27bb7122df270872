#include "backends/cuda/gpu.h"

#include <array>
#include <string_view>
#include <utility>

#include "backends/cuda/current_device.h"

namespace tinyrt::embedded {
extern const std::string_view kFatbin;
}  // namespace tinyrt::embedded

namespace tinyrt::cuda {
namespace {

#define TINYRT_NAME(Name) #Name,
constexpr std::array kKernelNames = {TINYRT_CUDA_KERNELS(TINYRT_NAME)};
#undef TINYRT_NAME

int Attribute(cudaDeviceAttr attribute, int index) {
  int value = 0;
  TINYRT_CALL(cudaDeviceGetAttribute, &value, attribute, index);
  return value;
}

size_t FreeBytes() {
  size_t free = 0;
  size_t total = 0;
  TINYRT_CALL(cudaMemGetInfo, &free, &total);
  return free;
}

std::string Versions() {
  int driver = 0;
  int runtime = 0;
  std::array<int, 2> blas{};
  TINYRT_CALL(cudaDriverGetVersion, &driver);
  TINYRT_CALL(cudaRuntimeGetVersion, &runtime);
  TINYRT_CALL(cublasGetProperty, MAJOR_VERSION, blas.data());
  TINYRT_CALL(cublasGetProperty, MINOR_VERSION, &blas[1]);
  const size_t dnn = cudnnGetVersion();
  const auto cuda = [](int version) { return Cat(version / 1000, ".", version % 1000 / 10); };
  return Cat("driver for CUDA ", cuda(driver), ", runtime ", cuda(runtime), ", cuBLAS ", blas[0],
             ".", blas[1], ", cuDNN ", dnn / 10000, ".", dnn % 10000 / 100, ".", dnn % 100);
}

}  // namespace

void DescribeGpu(int index, tinyrt_device_info& info) {
  // Of this struct, whose later fields change between versions, we read only two early ones.
  cudaDeviceProp properties = {};
  TINYRT_CALL(cudaGetDeviceProperties, &properties, index);
  std::array<char, 32> bus{};
  TINYRT_CALL(cudaDeviceGetPCIBusId, bus.data(), static_cast<int>(bus.size()), index);
  const Log quiet = [](const std::string& /*message*/) {};
  const CurrentDevice current(index, quiet);
  CopyText(Cat(properties.name, ", PCI ", bus.data(), ", compute capability ",
               Attribute(cudaDevAttrComputeCapabilityMajor, index), ".",
               Attribute(cudaDevAttrComputeCapabilityMinor, index), ", ", Versions(), ", ",
               FormatBytes(FreeBytes()), " free"),
           info.description);
  if (Attribute(cudaDevAttrComputeCapabilityMajor, index) >= 8)
    info.precisions = 1U << TINYRT_PRECISION_TF32;
  info.memory_bytes = properties.totalGlobalMem;
}

Gpu::Gpu(int index, const tinyrt_device_options& options, Log log)
    : index_(index), log_(std::move(log)), options_(options), free_bytes_when_opened_(FreeBytes()) {
  // Apart from the default stream, so that neither we nor the host's own work wait for the other.
  cudaStream_t stream = nullptr;
  TINYRT_CALL(cudaStreamCreateWithFlags, &stream, cudaStreamNonBlocking);
  stream_ = TINYRT_OWN(stream, cudaStreamDestroy, log_);
  uploader_.emplace(stream, log_);
  LoadKernels();
  StartBlas();
  cudnnHandle_t dnn = nullptr;
  TINYRT_CALL(cudnnCreate, &dnn);
  dnn_ = TINYRT_OWN(dnn, cudnnDestroy, log_);
  TINYRT_CALL(cudnnSetStream, dnn, stream);
}

Gpu::~Gpu() {
  LogFailure(log_, [&] { Synchronize(); });
}

void Gpu::LoadKernels() {
  cudaLibrary_t library = nullptr;
  TINYRT_CALL(cudaLibraryLoadData, &library, embedded::kFatbin.data(), nullptr, nullptr, 0, nullptr,
              nullptr, 0);
  library_ = TINYRT_OWN(library, cudaLibraryUnload, log_);
  for (const char* name : kKernelNames) {
    TINYRT_CALL(cudaLibraryGetKernel, &kernels_.emplace_back(), library, name);
  }
}

void Gpu::StartBlas() {
  // Without a workspace of ours, cuBLAS allocates inside a captured graph. These are its makers'
  // sizes.
  const size_t bytes = size_t{Attribute(cudaDevAttrComputeCapabilityMajor, index_) >= 9 ? 32U : 4U}
                       << 20;
  blas_workspace_ = TINYRT_OWN(Allocate(bytes), cudaFree, log_);
  cublasHandle_t blas = nullptr;
  TINYRT_CALL(cublasCreate, &blas);
  blas_ = TINYRT_OWN(blas, cublasDestroy, log_);
  // In this order: setting the stream forgets the workspace.
  TINYRT_CALL(cublasSetStream, blas, stream());
  TINYRT_CALL(cublasSetWorkspace, blas, blas_workspace_.get(), bytes);
  TINYRT_CALL(cublasSetMathMode, blas,
              allow_tf32() ? CUBLAS_TF32_TENSOR_OP_MATH : CUBLAS_DEFAULT_MATH);
}

void* Gpu::Allocate(size_t bytes) {
  void* data = nullptr;
  try {
    TINYRT_CALL(cudaMalloc, &data, bytes);
  } catch (const plugin::Failure& failure) {
    if (failure.code() != TINYRT_OUT_OF_MEMORY) throw;
    throw plugin::Failure(Cat("out of GPU memory: cudaMalloc needs ", FormatBytes(bytes), ", and ",
                              FormatBytes(FreeBytes()),
                              " are free; lower the batch size, or close what nvidia-smi lists"),
                          TINYRT_OUT_OF_MEMORY);
  }
  return data;
}

void Gpu::Deallocate(void* data) noexcept {
  // cudaFree() usually waits for the device, but does not promise to.
  LogFailure(log_, [&] { Synchronize(); });
  LogFailure(log_, [&] { TINYRT_CALL(cudaFree, data); });
}

void Gpu::Download(void* target, const void* source, size_t bytes) {
  TINYRT_CALL(cudaMemcpyAsync, target, source, bytes, cudaMemcpyDeviceToHost, stream());
  Synchronize();
}

void Gpu::Synchronize() { TINYRT_CALL(cudaStreamSynchronize, stream()); }

void Gpu::LaunchAny(Kernel kernel, dim3 grid, dim3 block, void* args) {
  // The runtime takes a cudaKernel_t in place of a function, and copies the parameter at once.
  TINYRT_CALL(cudaLaunchKernel, kernels_[static_cast<size_t>(kernel)], grid, block, &args, 0,
              stream());
}

}  // namespace tinyrt::cuda
