stoker_layer(ops network ir plugin)
