tinyrt_layer(tinyrt_compiler SOURCES autodiff.cc specialise.cc stages.cc training.cc USES tinyrt_ops)
