// The formats of data sets. Each has a function that recognises its files, and one that lists the
// parts of the data set in a folder.
#ifndef TINYRT_DATA_FORMATS_H_
#define TINYRT_DATA_FORMATS_H_

#include <list>

#include "base/status.h"
#include "data/examples.h"
#include "data/tree.h"

namespace tinyrt::data {

// MNIST and its relatives.
bool IsIdx(const File& file);
absl::StatusOr<Parts> IdxParts(const Folder& folder, Reading& reading);

// CIFAR-10's binary version: records of a label and 3 x 32 x 32 pixels.
bool IsCifarBatch(const File& file);
absl::StatusOr<Parts> CifarParts(const Folder& folder, Reading& reading);

// Arrays of images and of labels, in .npy and .npz files.
bool IsNumpy(const File& file);
absl::StatusOr<Parts> NumpyParts(const Folder& folder, Reading& reading);

// The same in memory.
absl::StatusOr<Parts> ArrayParts(const Arrays& arrays, const LoadOptions& options);

// A line for each example, of its label and its pixels.
bool IsCsv(const File& file);
absl::StatusOr<Parts> CsvParts(const Folder& folder, Reading& reading);
absl::StatusOr<Examples> ReadCsv(const File& file, Reading& reading);

// A folder for each class, perhaps inside a folder for each split.
bool IsPicture(const File& file);
bool HoldsPictures(const Folder& folder);  // At any depth.
absl::StatusOr<Parts> PictureParts(const Folder& folder, Reading& reading);

// Pictures whose labels are in CSV or text files. Empty if none of `lists` names the pictures.
bool CouldListPictures(const File& file);
Parts ListedParts(const std::vector<File>& lists, const Folder& pictures);

// The folders "images" and "masks", perhaps for each split. Empty if there are none.
Parts MaskParts(const Folder& folder);

// Finds the parts of the data set at `path`. They point into `trees`, which must outlive them.
absl::StatusOr<Parts> FindParts(const std::string& path, std::list<Folder>& trees,
                                Reading& reading);

}  // namespace tinyrt::data

#endif  // TINYRT_DATA_FORMATS_H_
