stoker_layer(network base)
