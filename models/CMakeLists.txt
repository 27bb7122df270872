# Both libraries read lists of class names.
tinyrt_layer(tinyrt_class_names SOURCES formats/class_names.cc
  USES tinyrt_system nlohmann_json::nlohmann_json)

tinyrt_layer(tinyrt_models
  SOURCES batches.cc builder.cc c_api.cc classifier.cc diagnosis.cc divergence.cc free_batch.cc
          head.cc layers.cc model.cc network.cc picture_fit.cc ranks.cc recipe.cc runtime.cc session.cc
          summary.cc trainer.cc training_set.cc
          formats/checkpoint.cc formats/metadata.cc formats/safetensors.cc formats/onnx/analysis.cc
          formats/onnx/parse.cc formats/onnx/proto_message.cc formats/onnx/reader.cc
          formats/onnx/tensor.cc formats/onnx/upgrade.cc formats/onnx/writer.cc
          own_scaling.cc scores.cc
  USES tinyrt_class_names tinyrt_cpu tinyrt_protozero
  PRECOMPILE models/internals.h)
set_source_files_properties(runtime.cc PROPERTIES COMPILE_DEFINITIONS
                            TINYRT_VERSION="${PROJECT_VERSION}")

tinyrt_public_library(tinyrt $<TARGET_OBJECTS:tinyrt_models>)
target_link_libraries(tinyrt PRIVATE tinyrt_models)
add_library(tinyrt::tinyrt ALIAS tinyrt)

if(NOT tinyrt_has_data)
  return()
endif()

# These two call the public API, from whichever library their user links.
tinyrt_layer(tinyrt_samples SOURCES samples.cc)
tinyrt_layer(tinyrt_datasets
  SOURCES data/archive.cc data/array.cc data/cifar.cc data/classes.cc data/csv.cc data/csv_layout.cc
          data/download.cc data/examples.cc data/find.cc data/folders.cc data/gzip.cc data/idx.cc
          data/label_files.cc data/load.cc data/npy.cc data/numpy_set.cc data/picture_files.cc
          data/publishers.cc data/sample_digits.cc data/sha256_${tinyrt_os}.cc data/store.cc
          data/text.cc data/tree.cc data/unicode.cc data/unicode_${tinyrt_os}.cc
          pictures/bmp.cc pictures/decode.cc pictures/digit.cc pictures/gif.cc pictures/jpeg.cc
          pictures/plane.cc pictures/png.cc pictures/pnm.cc pictures/predictor.cc
          pictures/prepare.cc pictures/tiff.cc pictures/webp.cc
  USES tinyrt_class_names tinyrt_system TIFF::TIFF GIF::GIF tinyrt_webp PNG::PNG JPEG::JPEG
       ZLIB::ZLIB LibArchive::LibArchive CURL::libcurl ${Iconv_LIBRARIES} tinyrt_utf8proc
       ${tinyrt_hashing} Threads::Threads
  PRECOMPILE runtime/files.h include/tinyrt/data.h)
target_compile_definitions(tinyrt_datasets PRIVATE TINYRT_BUILDING_DATA)
set(digits ${PROJECT_SOURCE_DIR}/third_party/digits)
tinyrt_embed(tinyrt_datasets kTrainImages ${digits}/train-images.gz)
tinyrt_embed(tinyrt_datasets kTrainLabels ${digits}/train-labels.gz)
tinyrt_embed(tinyrt_datasets kTestImages ${digits}/test-images.gz)
tinyrt_embed(tinyrt_datasets kTestLabels ${digits}/test-labels.gz)

tinyrt_public_library(tinyrt_data $<TARGET_OBJECTS:tinyrt_datasets>)
target_link_libraries(tinyrt_data PUBLIC tinyrt PRIVATE tinyrt_datasets)
if(NOT PROJECT_IS_TOP_LEVEL)
  set_target_properties(tinyrt_data PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
add_library(tinyrt::data ALIAS tinyrt_data)
