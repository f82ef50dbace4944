stoker_tests(api_cuda stoker CUDA::cudart_static)
target_sources(test_api_cuda PRIVATE ../fixture.cpp)
target_include_directories(test_api_cuda SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
