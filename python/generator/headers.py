"""The declarations of the public headers."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from cxxheaderparser.simple import ClassScope, NamespaceScope, parse_string
from cxxheaderparser.types import DecoratedType, EnumDecl, Function, PQName, Variable


@dataclass(frozen=True)
class Type:
    text: str  # as declared, such as "ITensor* const*"

    @property
    def name(self) -> str:
        """Without qualifiers and namespaces, such as "ITensor"."""
        return re.sub(r"\bconst\b|\w+::|[*&]", "", self.text).strip()

    @property
    def stars(self) -> int:
        return self.text.count("*") + self.text.count("[")

    @property
    def is_result(self) -> bool:
        """Whether the callee may write through it."""
        return self.text.endswith(("*", "&")) and "const" not in self.text


@dataclass(frozen=True)
class Parameter:
    name: str
    type: Type
    default: str | None


@dataclass(frozen=True)
class Call:
    """A method, or a free function."""

    name: str
    result: Type
    parameters: list[Parameter]
    doc: str
    is_const: bool


@dataclass(frozen=True)
class Enum:
    namespace: str
    name: str
    members: dict[str, str]  # the C++ expression of each name
    doc: str


@dataclass(frozen=True)
class Class:
    namespace: str
    name: str
    bases: list[str]
    methods: list[Call]
    doc: str
    is_deletable: bool

    @property
    def full_name(self) -> str:
        return f"{self.namespace}::{self.name}"


@dataclass
class Api:
    headers: list[str] = field(default_factory=list)
    enums: list[Enum] = field(default_factory=list)
    classes: dict[str, Class] = field(default_factory=dict)
    functions: list[Call] = field(default_factory=list)  # those of the namespace stoker
    aliases: dict[str, Type] = field(default_factory=dict)
    constants: list[Variable] = field(default_factory=list)

    def ancestors(self, name: str) -> list[str]:
        bases = self.classes[name].bases if name in self.classes else []
        return [ancestor for base in bases for ancestor in (base, *self.ancestors(base))]


def read(include: Path) -> Api:
    api = Api()
    for path in sorted(include.rglob("*.h")):
        api.headers.append(str(path.relative_to(include)))
        text = re.sub(r"^#(.*\\\n)*.*|STOKER_API", "", path.read_text(encoding="utf-8"), flags=re.MULTILINE)
        for scope in parse_string(text, filename=str(path)).namespace.namespaces.values():
            _add_namespace(api, scope)
    return api


def name_of(name: PQName) -> str:
    return str(getattr(name.segments[-1], "name", ""))


def _add_namespace(api: Api, scope: NamespaceScope) -> None:
    api.enums += [_enum(scope.name, enum) for enum in scope.enums]
    api.aliases |= {alias.alias: Type(alias.type.format()) for alias in scope.using_alias}
    api.classes |= {name_of(each.class_decl.typename): _class(scope.name, each) for each in scope.classes}
    for inner in scope.namespaces.values():
        _add_namespace(api, inner)
    if scope.name == "stoker":
        api.functions += [_call(function) for function in scope.functions if not function.template]
        api.constants += scope.variables


def _enum(namespace: str, enum: EnumDecl) -> Enum:
    name = name_of(enum.typename)
    members = {value.name: f"{namespace}::{name}::{value.name}" for value in enum.values}
    return Enum(namespace, name, members, _doc(enum.doxygen))


def _class(namespace: str, scope: ClassScope) -> Class:
    public = [method for method in scope.methods if method.access == "public"]
    plain = [m for m in public if not (m.constructor or m.destructor or m.operator or m.static or m.template)]
    return Class(
        namespace,
        name_of(scope.class_decl.typename),
        [name_of(base.typename) for base in scope.class_decl.bases],
        [_call(method) for method in plain],
        _doc(scope.class_decl.doxygen),
        any(method.destructor for method in public),
    )


def _call(function: Function) -> Call:
    parameters = [
        Parameter(each.name or f"unused{index}", _type(each.type), each.default.format() if each.default else None)
        for index, each in enumerate(function.parameters)
    ]
    is_const = getattr(function, "const", False)
    return Call(name_of(function.name), _type(function.return_type), parameters, _doc(function.doxygen), is_const)


def _type(declared: DecoratedType | None) -> Type:
    return Type(declared.format() if declared else "void")


def _doc(comment: str | None) -> str:
    return re.sub(r"^///<? ?", "", comment or "", flags=re.MULTILINE)
