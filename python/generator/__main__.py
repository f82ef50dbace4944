"""Usage: python -m generator INCLUDE_FOLDER OUTPUT.cpp"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

from generator import headers, spelling
from generator.headers import Api, Call, Class, Enum
from generator.signatures import Signature, Translator, UnsupportedError

# The element types that stoker.h adds are constants, as an enum cannot be reopened.
EXTENDED_ENUM = "DataType"
CLASS_OPTIONS = {"IHostMemory": ["nb::type_slots(py::kHostMemorySlots)"]}


def options(*parts: str, doc: str = "") -> str:
    return "".join(f", {part}" for part in (*parts, *([f"+{json.dumps(doc)}"] if doc else [])))


def enum_lines(api: Api, enum: Enum) -> Iterator[str]:
    members = {name[1:]: value for name, value in enum.members.items()}
    if enum.name == EXTENDED_ENUM:
        for name in (headers.name_of(each.name) for each in api.constants if each.value):
            members[("UNPACKED_" if name in spelling.UNPACKED else "") + name[1:]] = f"stoker::{name}"
    rows = ", ".join(f'{{"{name}", {value}}}' for name, value in members.items())
    name = spelling.type_name(enum.namespace, enum.name)
    yield f'  add_enum<{enum.namespace}::{enum.name}>(module, "{name}", {json.dumps(enum.doc)}, {{{rows}}});'


def as_lambda(signature: Signature, receiver: list[str], callee: str, first: list[str]) -> str:
    invocation = f"{callee}({', '.join(first + signature.arguments)})"
    declarations = ", ".join(receiver + signature.declarations)
    return f"[]({declarations}) -> decltype(auto) {{ return {signature.result.format(invocation)}; }}"


def method_code(owner: Class, call: Call, signature: Signature) -> str:
    if signature.is_direct and sum(other.name == call.name for other in owner.methods) == 1:
        return f"&{owner.name}::{call.name}"
    return as_lambda(signature, [f"{owner.name}& self"], f"self.{call.name}", [])


def setter_code(owner: Class, name: str, call: Call, signature: Signature) -> str:
    if call.result.text == "bool":
        signature.result = f'py::check_set({{}}, "{name}")'
    keyword = signature.keywords[0].partition(" = ")[0]
    extras = [f"nb::for_setter({each})" for each in (keyword, *signature.policies)]
    return method_code(owner, call, signature) + options(*extras)


def class_lines(translator: Translator, owner: Class) -> Iterator[str]:
    bases = [translator.api.classes[base].full_name for base in owner.bases if base in translator.interfaces]
    name = spelling.type_name(owner.namespace, owner.name)
    extras = options(*CLASS_OPTIONS.get(owner.name, []), doc=owner.doc)
    yield f"namespace {owner.namespace} {{ static void bind_{owner.name}(nb::module_& module) {{"
    yield f'  nb::class_<{", ".join([owner.name, *bases])}> type(module, "{name}"{extras});'
    if owner.is_deletable:
        yield "  py::add_with_methods(type);"

    calls = []
    for call in owner.methods:
        try:
            calls.append((call, translator.signature(call, call.parameters, has_self=True)))
        except UnsupportedError as cause:
            yield f"  // {call.name} is left out for its {cause}."
    getters = {call.name for call, _ in calls if spelling.is_property(owner.name, call)}
    setters = {"g" + call.name[1:]: (call, made) for call, made in calls if call.name.startswith("set")}
    setters = {key: each for key, each in setters.items() if key in getters and len(each[1].declarations) == 1}
    for call, signature in calls:
        code = method_code(owner, call, signature)
        if call.name in getters:
            name = spelling.property_name(owner.name, call)
            setter = setter_code(owner, name, *setters[call.name]) if call.name in setters else "nullptr"
            doc = " ".join(filter(None, [call.doc, setters[call.name][0].doc if call.name in setters else ""]))
            yield f'  type.def_prop_rw("{name}", {code}, {setter}{options(doc=doc)});'
        elif not any(call is setter for setter, _ in setters.values()):
            extras = options(*signature.keywords, *signature.policies, doc=call.doc)
            yield f'  type.def("{spelling.method_name(owner.name, call)}", {code}{extras});'
    yield "} }"


def function_lines(translator: Translator, call: Call) -> Iterator[str]:
    """One of Stoker's additions. It becomes a method of its first parameter, if that is an object of the library's."""
    first = call.parameters[0].type if call.parameters else None
    receiver = first if first and first.name in translator.interfaces else None
    try:
        signature = translator.signature(call, call.parameters[bool(receiver) :], has_self=bool(receiver))
    except UnsupportedError as cause:
        yield f"  // {call.name} is left out for its {cause}."
        return
    scope = f"class_of<{translator.api.classes[receiver.name].full_name}>()" if receiver else "module"
    own = ([f"{receiver.text} self"], ["self"]) if receiver else ([], [])
    code = as_lambda(signature, own[0], f"stoker::{call.name}", own[1])
    extras = options(*signature.keywords, *signature.policies, doc=call.doc)
    yield f'  {scope}.def("{spelling.method_name("", call)}", {code}{extras});'


def source_lines(api: Api) -> Iterator[str]:
    translator = Translator(api)
    classes = [api.classes[name] for name in sorted(translator.interfaces, key=lambda name: len(api.ancestors(name)))]
    yield "// Written by python/generator from the public headers."
    yield from (f'#include "{header}"' for header in (*api.headers, "module.h"))
    yield "namespace py = stoker::python;"
    for owner in classes:
        yield from class_lines(translator, owner)

    yield "const std::type_info& py::class_of_layer(const nvinfer1::ILayer* layer) {"
    for each in reversed(classes):
        if "ILayer" in api.ancestors(each.name):
            yield f"  if (dynamic_cast<const nvinfer1::{each.name}*>(layer)) return typeid(nvinfer1::{each.name});"
    yield "  return typeid(nvinfer1::ILayer);\n}"

    yield "void py::bind_headers(nb::module_& module) {"
    for enum in api.enums:
        yield from enum_lines(api, enum)
    yield from (f"  {owner.namespace}::bind_{owner.name}(module);" for owner in classes)
    for call in api.functions:
        yield from function_lines(translator, call)
    yield "}"


if __name__ == "__main__":
    include, output = map(Path, sys.argv[1:])
    output.write_text("\n".join(source_lines(headers.read(include))) + "\n", encoding="utf-8")
