# It calls the public API, from whichever library its user links. api/ builds layers.cc.
tinyrt_layer(tinyrt_samples SOURCES samples.cc)
