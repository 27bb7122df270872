tinyrt_layer(tinyrt_ops
  SOURCES activation.cc arithmetic.cc autodiff.cc batch_norm.cc conv.cc dropout.cc load_batch.cc
          loss.cc matmul.cc optimizer.cc pool.cc registry.cc shape.cc training.cc window_rules.cc
  USES tinyrt_runtime)
