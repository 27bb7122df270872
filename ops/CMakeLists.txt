tinyrt_layer(tinyrt_ops
  SOURCES activation.cc add_op.cc all_reduce.cc arithmetic.cc batch_norm.cc conv.cc conv_transpose.cc
          detection.cc dropout.cc emitter.cc index.cc load_batch.cc logic.cc loss.cc matmul.cc
          normalisation.cc optimizer.cc pool.cc reduce.cc registry.cc resample.cc resize.cc
          search.cc shape.cc slice.cc softmax.cc window_rules.cc
  USES tinyrt_runtime
  PRECOMPILE ops/family.h)
