tinyrt_layer(tinyrt_train
  SOURCES batches.cc classifier.cc divergence.cc free_batch.cc head.cc picture_fit.cc ranks.cc scores.cc
          trainer.cc training_set.cc
  USES tinyrt_formats
  PRECOMPILE formats/network.h runtime/plan_cache.h)
