stoker_layer(plan ir)
