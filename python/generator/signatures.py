"""What a C++ call takes and gives in Python. The types of the namespace py are in native/values.h."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from generator import spelling
from generator.headers import Api, Call, Parameter, Type

# The classes that programs implement. native/callbacks.cpp and native/plugins.cpp bind them.
CALLBACKS = {
    "IErrorRecorder",
    "IGpuAllocator",
    "IInt8Calibrator",
    "ILogger",
    "IOutputAllocator",
    "IPluginCreator",
    "IPluginCreatorInterface",
    "IPluginV2",
    "IPluginV3",
    "IProfiler",
    "IProgressMonitor",
}
VALUES = {"bool", "double", "float", "int", "int32_t", "int64_t", "size_t", "uint32_t", "uint64_t"}
CONVERTED = {"Dims64", "Permutation", "Weights"}
HANDLES = {"cudaStream_t", "cudaEvent_t"}
CHARACTERS = {"char", "AsciiChar"}

# These may take long or call back, so they run without the GIL.
BLOCKING = re.compile(
    "build|checkModel|copy|createExecutionContext|describe|deserialize|enqueue|hashModel|load(File)?$|parse|refit"
    "|reportToProfiler|save|serialize|synchronize"
)


class UnsupportedError(Exception):
    """A call has a type that must be bound by hand."""


@dataclass
class Signature:
    declarations: list[str] = field(default_factory=list)  # of the binding's parameters
    arguments: list[str] = field(default_factory=list)  # that it passes on
    keywords: list[str] = field(default_factory=list)
    policies: list[str] = field(default_factory=list)
    result: str = "{}"  # wraps the call
    is_converted: bool = False

    @property
    def is_direct(self) -> bool:
        """Whether nanobind can be given the method itself, which compiles faster than a lambda."""
        return not self.is_converted and self.result == "{}"


class Translator:
    def __init__(self, api: Api) -> None:
        self.api = api
        self.interfaces = [name for name in api.classes if "Interface" in api.ancestors(name)]
        self.objects = {*self.interfaces, *CALLBACKS}
        self.values = {*VALUES, *CONVERTED, *(enum.name for enum in api.enums)}

    def signature(self, call: Call, parameters: list[Parameter], *, has_self: bool) -> Signature:
        made = Signature()
        for parameter, count in self._with_counts(parameters):
            self._add_parameter(made, call, parameter, count, has_self=has_self)
        self._add_result(made, call, has_self=has_self)
        return made

    def _resolved(self, declared: Type) -> Type:
        if declared.name in self.api.aliases and declared.name not in HANDLES:
            return self._resolved(Type(declared.text.replace(declared.name, self.api.aliases[declared.name].text)))
        return declared

    def _with_counts(self, parameters: list[Parameter]) -> Iterator[tuple[Parameter, Parameter | None]]:
        """Pairs each array with the parameter that counts it."""
        rest = list(parameters)
        while rest:
            first = rest.pop(0)
            is_array = first.type.stars and not first.type.is_result and first.type.name not in CHARACTERS
            is_counted = is_array and rest and re.match("nb[A-Z]|size$|length$", rest[0].name)
            yield first, rest.pop(0) if is_counted else None

    def _add_parameter(
        self, made: Signature, call: Call, parameter: Parameter, count: Parameter | None, *, has_self: bool
    ) -> None:
        name, kind = parameter.name, self._resolved(parameter.type)
        declared, argument, takes_none = parameter.type.text, name, False
        if count:
            declared = self._array_of(kind)
            argument = f"{name}.data(), static_cast<{count.type.text}>({name}.size())"
        elif kind.name in HANDLES or (kind.name, kind.stars) == ("void", 1):
            if kind.name in HANDLES and kind.stars:
                raise UnsupportedError(kind.text)
            declared, argument, takes_none = "py::Address", f"static_cast<{declared}>({name}.value)", True
        elif kind.name in CHARACTERS and kind.stars == 1 and not kind.is_result:
            if re.search("[pP]ath|File", name):
                declared, argument, takes_none = "const py::Path&", f"{name}.c_str()", parameter.default is not None
        elif kind.name in self.objects and kind.stars <= 1:
            takes_none = kind.stars == 1
            if has_self and call.name.startswith("set") and self._is_the_callers(kind.name):
                made.policies.append(f"nb::keep_alive<1, {len(made.declarations) + 2}>()")
        elif kind.name in self.values and not kind.stars and not kind.is_result:
            takes_none = kind.name == "Weights"
        else:
            raise UnsupportedError(kind.text)

        keyword = f'nb::arg("{spelling.look_up(spelling.KEYWORDS, call.name, name) or spelling.snake_case(name)}")'
        default = parameter.default or spelling.look_up(spelling.DEFAULTS, call.name, name)
        keyword += ".none()" if takes_none else ""
        keyword += f" = {'nb::none()' if default == 'nullptr' else default}" if default else ""
        made.keywords.append(keyword)
        made.declarations.append(f"{declared} {name}")
        made.arguments.append(argument)
        made.is_converted |= argument != name

    def _array_of(self, kind: Type) -> str:
        if (kind.name, kind.stars) == ("void", 1):
            return "const py::Buffer&"
        if kind.name in self.interfaces and kind.stars == 2:
            return f"const std::vector<{kind.name}*>&"
        if kind.name in VALUES and kind.stars == 1:
            return f"const std::vector<{kind.name}>&"
        raise UnsupportedError(kind.text)

    def _is_the_callers(self, name: str) -> bool:
        return name in CALLBACKS or self.api.classes[name].is_deletable

    def _add_result(self, made: Signature, call: Call, *, has_self: bool) -> None:
        kind = self._resolved(call.result)
        if kind.name in HANDLES or (kind.name, kind.stars) == ("void", 1):
            made.result = "py::address_of({})"
        elif kind.name in self.objects and kind.stars <= 1:
            if kind.stars and not call.name.startswith("get") and self._is_the_callers(kind.name):
                made.result = "py::owned({})"
                made.policies += ["nb::keep_alive<0, 1>()"] if has_self else []
            else:
                made.policies.append(f"nb::rv_policy::{'reference_internal' if has_self else 'reference'}")
        elif not (kind.name in CHARACTERS if kind.stars == 1 else kind.name in {*self.values, "void"}):
            raise UnsupportedError(kind.text)
        if BLOCKING.match(call.name):
            made.result = f"py::without_gil([&] {{{{ return {made.result}; }}}})"
