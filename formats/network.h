// What a model file holds.
#ifndef TINYRT_FORMATS_NETWORK_H_
#define TINYRT_FORMATS_NETWORK_H_

#include <map>
#include <string>
#include <vector>

#include "runtime/graph.h"
#include "tinyrt/model.h"

namespace tinyrt {

// What a model's file says beside the graph and tinyrt's own properties. It is saved as it came.
struct FileMetadata {
  std::map<std::string, std::string> properties;
  std::string doc_string;
  std::string domain;
  int64_t model_version = 0;
};

struct Network {
  Graph graph;  // A source graph.
  Metadata metadata;
  std::vector<TensorType> declared_outputs = {};  // What its file says, if it came from one.
  int64_t opset =
      0;  // Likewise. Later opsets allow more, so it is never written in an earlier one.
  FileMetadata file_metadata = {};
};

// The types of inputs for which to try a graph. See ExampleOf().
std::vector<TensorType> ExampleInputs(const Graph& graph, int64_t batch = 1, int64_t side = 256);

std::vector<TensorInfo> InputInfos(const Graph& graph);
// With a free axis wherever the size changes with the inputs'. Where trying cannot tell, they are
// as declared.
std::vector<TensorInfo> OutputInfos(const Network& network);

// Applies the shape rules now if the inputs leave no choice, so that a fault shows on loading.
absl::Status CheckShapes(const Graph& graph);

}  // namespace tinyrt

#endif  // TINYRT_FORMATS_NETWORK_H_
