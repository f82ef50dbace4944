stoker_layer(ir base)
