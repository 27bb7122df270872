tinyrt_layer(tinyrt_jobs
  SOURCES chart.cc context.cc eval.cc files.cc page.cc pictures.cc predict.cc resume.cc saved_inputs.cc
          text.cc train.cc training_data.cc training_run.cc tuning.cc
  USES tinyrt_samples tinyrt::tinyrt tinyrt::data absl::str_format absl::strings
       nlohmann_json::nlohmann_json tinyrt_utf8proc
  PRECOMPILE jobs/context.h)
