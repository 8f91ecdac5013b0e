"""The Python signature and the help text of a routine, from its description."""

from inspect import Parameter, Signature

from blastrace.routines import Role, Routine


class _Annotation(str):
    """Shows without quotes."""

    def __repr__(self) -> str:
        return str(self)


def signature_of(routine: Routine) -> Signature:
    def parameter(name: str, annotation: str, default: object = Parameter.empty, *, keyword: bool = False) -> Parameter:
        kind = Parameter.KEYWORD_ONLY if keyword else Parameter.POSITIONAL_OR_KEYWORD
        return Parameter(name, kind, default=default, annotation=_Annotation(annotation))

    operand = "Sequence[Operand]" if routine.batching == "batched" else "Operand"
    annotations = {Role.FLAG: "str", Role.TYPE: "str", Role.SCALAR: "Scalar", Role.OPERAND: operand}
    parameters = [parameter("handle", "Handle")]
    for name, role in routine.roles.items():
        parameters.append(parameter(name, annotations.get(role, "int"), 0 if role is Role.OPTION else Parameter.empty))
    if routine.real_variant:
        parameters.append(parameter(f"{routine.real_variant}_type", "str | None", None, keyword=True))
    if routine.result:
        parameters.append(parameter(routine.result, "Operand | None", None, keyword=True))
    return Signature(parameters, return_annotation=_Annotation("Any" if routine.result else "None"))


def help_text(routine: Routine) -> str:
    paragraphs = [routine.summary + "."]
    if routine.batching != "single":
        members = "each operand is a sequence" if routine.batching == "batched" else "members lie a stride apart"
        paragraphs.append(f"Runs batch_count problems, whose operands are given so: {members}.")
    if flags := routine.named(Role.FLAG):
        paragraphs.append("; ".join(f"{flag}: {', '.join(routine.parameters[flag].letters)}" for flag in flags) + ".")
    if routine.result:
        paragraphs.append("Returns the result, or puts it in the array `result` without waiting.")
    paragraphs.append("Types: " + ", ".join(dict.fromkeys("/".join(p.types) for p in routine.precisions)) + ".")
    return "\n\n".join(paragraphs)
