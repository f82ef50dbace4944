"""Writes the nanobind code for all that is regular in the public headers, so that Python never lags behind C++."""
