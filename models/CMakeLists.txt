tinyrt_layer(tinyrt_models
  SOURCES builder.cc diagnosis.cc evaluate.cc layers.cc model.cc recipe.cc resident_data.cc
          runtime.cc trainer.cc formats/checkpoint.cc formats/metadata.cc formats/onnx_reader.cc
          formats/onnx_writer.cc formats/proto_message.cc formats/safetensors.cc
  USES tinyrt_cpu tinyrt_protozero)
set_source_files_properties(runtime.cc PROPERTIES COMPILE_DEFINITIONS
                            TINYRT_VERSION="${PROJECT_VERSION}")

tinyrt_public_library(tinyrt $<TARGET_OBJECTS:tinyrt_models>)
target_link_libraries(tinyrt PRIVATE tinyrt_models)
add_library(tinyrt::tinyrt ALIAS tinyrt)

# These two call the public API, from whichever library their user links.
tinyrt_layer(tinyrt_samples SOURCES samples.cc)
tinyrt_layer(tinyrt_datasets
  SOURCES data/archive.cc data/cifar.cc data/download.cc data/idx.cc data/load.cc
          data/publishers.cc data/sample_digits.cc
  USES tinyrt_system ZLIB::ZLIB LibArchive::LibArchive CURL::libcurl OpenSSL::Crypto)
set(digits ${PROJECT_SOURCE_DIR}/third_party/digits)
tinyrt_embed(tinyrt_datasets kTrainImages ${digits}/train-images.gz)
tinyrt_embed(tinyrt_datasets kTrainLabels ${digits}/train-labels.gz)
tinyrt_embed(tinyrt_datasets kTestImages ${digits}/test-images.gz)
tinyrt_embed(tinyrt_datasets kTestLabels ${digits}/test-labels.gz)

tinyrt_public_library(tinyrt_data $<TARGET_OBJECTS:tinyrt_datasets>)
target_link_libraries(tinyrt_data PUBLIC tinyrt PRIVATE tinyrt_datasets)
add_library(tinyrt::data ALIAS tinyrt_data)
