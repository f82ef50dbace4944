// Follows each kernel's source: what HostKernel looks up.
#pragma once

#pragma GCC visibility push(default)
extern "C" {

unsigned long stoker_argument_bytes = sizeof(Arguments);

void stoker_entry(const void* arguments) { stoker_kernel(*static_cast<const Arguments*>(arguments)); }

void* stoker_shared_anchor() {
  __shared__ char anchor;
  return &anchor;
}
}
#pragma GCC visibility pop
