stoker_layer(plugin network ir)
