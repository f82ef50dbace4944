stoker_layer(ops network ir)
