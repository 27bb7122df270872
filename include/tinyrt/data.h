// Data sets and pictures on disk. Link tinyrt::data for these; libtinyrt itself reads no picture or
// archive, and opens no socket.
#ifndef TINYRT_DATA_H_
#define TINYRT_DATA_H_

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "tinyrt/dataset.h"
#include "tinyrt/export.h"
#include "tinyrt/model.h"
#include "tinyrt/tensor.h"

namespace tinyrt::data {
inline namespace TINYRT_CXX_ABI {

struct LoadOptions {
  // Reads only the test split, or everything if the data set has no train/test split.
  bool test_only = false;
  // If the data set has no train/test split, this fraction of each class is held out for testing.
  // `seed` decides which examples.
  double test_share = 0.2;
  uint64_t seed = 0;
  // The [channels, height, width] that picture files are converted to. The size of a free axis is
  // chosen from a sample of the pictures. Data stored as arrays keeps its own shape.
  Shape picture_shape = {kFreeAxis, kFreeAxis, kFreeAxis};
  // The size given to a free height or width, unless the pictures are small and mostly of one size,
  // which they then keep.
  int64_t usual_side = 64;
  Preprocess preprocess = Preprocess::kResize;
  // A model's class names: each label becomes its index in this list. If the list is empty, the
  // data's own class names are used, sorted.
  std::vector<std::string> class_names = {};
  // The number of classes of a model that has no class names. Labels that are numbers below this
  // keep their values.
  int64_t classes = 0;
  // The CSV column that holds the labels: "first", "last" or a heading. If this is empty, the
  // column must be evident from the file's headings or values.
  std::string label_column = {};
  // How many bytes of pixels the training split and the test split may each keep in memory.
  // Examples that do not fit are read again for each batch.
  uint64_t memory_bytes = uint64_t{256} << 20;
  int threads = 0;  // For decoding. 0 means every CPU that the process may use.
  // Called with the number of examples read so far, and the total number.
  std::function<void(int64_t, int64_t)> on_progress = {};
};

struct SkippedFile {
  std::string file;
  std::string reason;
};

struct Loaded {
  Dataset train;
  Dataset test;
  // Show these to your user: the pictures that were left out, and notes on the choices that the
  // loader made on the user's behalf.
  std::vector<SkippedFile> skipped = {};
  std::vector<std::string> notes = {};
  // Empty unless the arrays held standardised values, which the loader rescaled to bytes. Put
  // `mean` and `deviation` in a model's Metadata to turn the bytes back into the original values.
  std::vector<float> mean = {};
  std::vector<float> deviation = {};
};

// Reads a folder per class of pictures, pictures with a list of their labels or with masks, NumPy
// arrays, CSV, IDX or CIFAR-10's binary version, or an archive of one of those. docs/data.md lists
// the layouts.
TINYRT_DATA_API Loaded Load(const std::filesystem::path& path, const LoadOptions& options = {});

// A data set in memory. Images have the examples along their first axis, and any layout and range
// that they may have in a .npy file. Labels are whole numbers, one-hot rows, or masks of
// [examples, height, width].
struct Arrays {
  Tensor images;
  Tensor labels;
  // Without these two, a part of the first two is held out for testing.
  Tensor test_images = {};
  Tensor test_labels = {};
  std::vector<std::string> class_names = {};  // What the labels 0, 1, 2... stand for, if known.
};

// Like Load(), for arrays. The result may share the memory of their images.
TINYRT_DATA_API Loaded LoadArrays(const Arrays& arrays, const LoadOptions& options = {});

// Options that load data in the form that `model` expects: its picture shape, preprocessing and
// classes.
TINYRT_DATA_API LoadOptions OptionsFor(const Model& model);

// The metadata for a model trained on `data`, whose pictures were prepared with `preprocess`. kAuto
// becomes kDigit if the examples look like MNIST's, and kResize otherwise.
TINYRT_DATA_API Metadata Describe(const Dataset& data, Preprocess preprocess = Preprocess::kAuto);

// Class names from a file of lines, with or without their numbers, or from a JSON or Python list or
// dictionary. docs/data.md lists the forms.
TINYRT_DATA_API std::vector<std::string> LoadClassNames(const std::filesystem::path& path);

// 5,000 of MNIST's digits, built into the library: 400 of each class to train on, 100 to test on.
TINYRT_DATA_API Loaded SampleDigits();

// Where the data set "mnist" or "cifar10" is kept: its folder in TINYRT_DATA_DIR, or else in the
// user's cache.
TINYRT_DATA_API std::filesystem::path CachePath(const std::string& name);

// Fetches the files of "mnist" or "cifar10" that `folder` lacks or holds damaged, from the
// publishers or from TINYRT_DATA_MIRROR. A file appears only when it is whole and has the right
// checksum. A `name` such as "timm/resnet18.a1_in1k" fetches that model's
// model.safetensors from the Hugging Face hub, or from HF_ENDPOINT. `on_progress` gets the URL, the
// bytes so far and the total, which is 0 if unknown.
using DownloadProgress = std::function<void(const std::string&, uint64_t, uint64_t)>;
TINYRT_DATA_API void Download(const std::string& name, const std::filesystem::path& folder,
                              const DownloadProgress& on_progress = {});

struct Guess {
  std::string label;  // The class's name, or its number if it has none.
  int64_t index = 0;
  float probability = 0;
};

struct Prediction {
  std::vector<Guess> top;  // The likeliest comes first. Empty for a page with no ink on it.
  Tensor input;            // What the model saw: uint8 [channels, height, width].
  std::string steps;       // What was done to the picture, in words.
  // If the model segments: each pixel's class, as uint8 [height, width] at the picture's own size.
  // `top` then has the classes that cover most of it, with their shares for probabilities.
  Tensor mask = {};
};

// Classifies pictures, after applying the preprocessing in the model's metadata. Use one per
// thread.
class TINYRT_DATA_API Predictor {
 public:
  explicit Predictor(const Model& model, int top = 5);

  // PNG, JPEG, BMP, WebP, GIF, TIFF, PPM, PGM or PBM.
  Prediction FromFile(const std::filesystem::path& path);
  Prediction FromBytes(const void* data, size_t bytes);
  // uint8 [height, width], or [height, width, channels] of grey or RGB, with or without alpha.
  Prediction FromPixels(const Tensor& pixels);

 private:
  Classifier classifier_;
  LoadOptions options_;
  int top_;
  size_t detail_ = 0;
};

// The bytes of a PNG file, for uint8 [channels, height, width] with one channel or three. A
// mask of [height, width] is written with a palette, so that each class has a colour.
TINYRT_DATA_API std::string EncodePng(const Tensor& picture);

// NumPy's .npy files. Reading takes either byte order and Fortran's order too, and refuses an
// element type that Tensor does not have.
TINYRT_DATA_API Tensor LoadNpy(const std::filesystem::path& path);
TINYRT_DATA_API void SaveNpy(const std::filesystem::path& path, const Tensor& tensor);

}  // namespace TINYRT_CXX_ABI
}  // namespace tinyrt::data

#endif  // TINYRT_DATA_H_
