# Instruments everything that is built. docs/reliability.md says how each kind is used.
set(STOKER_SANITIZE "" CACHE STRING "What -fsanitize= is given: address,undefined or thread")
option(STOKER_FUZZ "Build the libFuzzer targets, with Clang and STOKER_SANITIZE=address,undefined" OFF)

if(STOKER_SANITIZE)
  add_compile_options(-fsanitize=${STOKER_SANITIZE} -fno-sanitize-recover=all -g1)
  add_link_options(-fsanitize=${STOKER_SANITIZE})
  if(STOKER_SANITIZE MATCHES undefined)
    # Types are hidden from other libraries, which the first two take for a mismatch. The rest are a third of the code's
    # size, for faults that AddressSanitizer finds anyway.
    add_compile_options(-fno-sanitize=vptr,function,null,object-size,pointer-overflow)
  endif()
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_compile_options($<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>)  # instrumented loops cannot be vectorised
endif()
if(STOKER_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()
