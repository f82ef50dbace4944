stoker_layer(accuracy engine)
target_include_directories(stoker_accuracy PRIVATE ${PROJECT_SOURCE_DIR}/include)  # for the version in a cache
