stoker_tests(passes stoker_passes)
