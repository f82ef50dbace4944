stoker_tests(ops stoker_ops)
