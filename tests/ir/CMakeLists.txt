stoker_tests(ir stoker_ir)
